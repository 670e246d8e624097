package hubcmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/store/statedir"
)

// Hub returns the command `belay hub`.
func Hub() *cobra.Command {
	cmd := command.Group("hub", "Run belay's hub on its own, as an Olimpyx server", command.TextFromInput)
	store := cmd.PersistentFlags().String("store", "",
		"the hub's database `file` (default: served-hub.db in the state directory)")
	cmd.AddCommand(hubServeCommand(store), hubAddOwnerCommand(store))
	return cmd
}

// openServedHub sets *store to its default, and opens it.
func openServedHub(store *string) (*hubserver.Hub, error) {
	dir, err := statedir.Default()
	if *store == "" {
		if err == nil {
			err = dir.Make()
		}
		if err != nil {
			return nil, err
		}
		*store = filepath.Join(string(dir), "served-hub.db")
	}
	given, _ := os.Stat(*store)
	embedded, _ := os.Stat(dir.HubStore())
	if path, _ := filepath.Abs(*store); path == dir.HubStore() || os.SameFile(given, embedded) {
		return nil, hint.With(errors.New(*store+" is the embedded hub's database, which the supervisor serves"),
			"name another file with --store")
	}
	return hubserver.Open(*store)
}

func hubServeCommand(store *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve a hub over HTTP, until interrupted",
		Long:    "Serve a hub over HTTP, and print its URL. Registration is closed: belay hub add-owner makes accounts.",
		Example: "  belay hub add-owner --email you@example.org --password-stdin < password.txt\n  belay hub serve",
		Args:    cobra.NoArgs,
	}
	address := cmd.Flags().String("listen", "127.0.0.1:4300", "the `address` to listen on")
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.Act(func(ctx context.Context, _ []string) error {
		if _, _, err := net.SplitHostPort(*address); err != nil {
			return exit.Usagef("--listen takes HOST:PORT, such as 127.0.0.1:4300")
		}
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		h, err := openServedHub(store)
		if err != nil {
			return err
		}
		defer h.Close()
		if err := h.SetLimits(os.Getenv); err != nil {
			return err
		}
		lock, err := flock.Try(*store + ".serving")
		if errors.Is(err, flock.ErrHeld) {
			return hint.With(errors.New("another belay serves "+*store), "stop it, or name another file with --store")
		}
		if err != nil {
			return err
		}
		defer lock.Close()
		l, err := net.Listen("tcp", *address)
		if err != nil {
			return hint.With(err, "choose another address with --listen")
		}
		defer l.Close()
		if !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
			render.Say("the hub speaks plain HTTP: beyond a network that you trust, put it behind a TLS proxy")
		}
		hasAccounts, err := h.HasAccounts(ctx)
		if err == nil && !hasAccounts {
			render.Say("nobody can log in yet; make an owner with: belay hub add-owner --store %s --email ADDRESS", *store)
		}
		url := "http://" + l.Addr().String()
		if !*asJSON {
			fmt.Println(url)
		} else if err := render.JSON(map[string]string{"url": url, "store": *store}); err != nil {
			return err
		}
		return h.Serve(ctx, l)
	})
	return cmd
}

func hubAddOwnerCommand(store *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:         "add-owner --email ADDRESS",
		Short:       "Make an account on a served hub, whether or not it is running",
		Example:     "  belay hub add-owner --email you@example.org --password-stdin < password.txt",
		Annotations: command.Traits(command.Interactive),
		Args:        noPasswordArgument,
	}
	var account olimpyx.Login
	cmd.Flags().StringVar(&account.Email, "email", "", "the `address` to log in with")
	name := cmd.Flags().String("name", "", "the `name` that others see (default: from the address)")
	reset := cmd.Flags().Bool("reset-password", false, "change the password of an existing account, and end its logins")
	password := passwordFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	_ = cmd.MarkFlagRequired("email")
	cmd.RunE = command.Act(func(ctx context.Context, _ []string) (err error) {
		account.Password, err = password()
		if err != nil {
			return err
		}
		h, err := openServedHub(store)
		if err != nil {
			return err
		}
		defer h.Close()
		o, err := h.AddOwner(ctx, account, *name, *reset)
		if err != nil {
			return fmt.Errorf("cannot set up the account: %w", err)
		}
		if *asJSON {
			return render.JSON(o)
		}
		render.Say("%s can log in with: belay owner login --server URL --email %[1]s", o.Email)
		return nil
	})
	return cmd
}
