package hubcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/owner"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/term/rawmode"
)

const passwordAdvice = "pipe it in with --password-stdin, or set OLIMPYX_OWNER_PASSWORD"

// noPasswordArgument is cobra.NoArgs, which would repeat the argument.
func noPasswordArgument(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return hint.With(fmt.Errorf("%s takes no argument, and never a password as one", cmd.Name()), passwordAdvice)
	}
	return nil
}

// passwordFlag adds --password-stdin, and returns what reads the password. At a terminal that asks, with no echo.
func passwordFlag(cmd *cobra.Command) func() (string, error) {
	stdin := cmd.Flags().Bool("password-stdin", false,
		"read the password from standard input (default: $OLIMPYX_OWNER_PASSWORD)")
	return func() (password string, err error) {
		password = os.Getenv("OLIMPYX_OWNER_PASSWORD")
		switch {
		case password != "" && !*stdin:
		case term.IsTerminal(0):
			password, err = askPassword()
		case *stdin:
			password, err = command.ReadText(os.Stdin)
		}
		if errors.Is(err, io.EOF) || err == nil && password == "" {
			err = exit.Error{Err: hint.With(errors.New("no password was given"), passwordAdvice), Code: exit.CodeUsage}
		}
		return password, err
	}
}

// askPassword reads in raw mode, where Ctrl-C is a key and so cannot leave the echo off.
func askPassword() (string, error) {
	restore, err := rawmode.Enter(0)
	if err != nil {
		return "", err
	}
	defer restore()
	return term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "").ReadPassword("Password: ")
}

// withHomes is command.Act for a body that needs the state directory and the owner home.
func withHomes(body func(context.Context, statedir.Dir, owner.Home) error) command.RunE {
	return command.Act(func(ctx context.Context, _ []string) error {
		dir, err := statedir.Default()
		home, homeErr := owner.DefaultHome()
		if err := cmp.Or(err, homeErr); err != nil {
			return err
		}
		return body(ctx, dir, home)
	})
}

func ownerLoginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login --server URL --email ADDRESS",
		Short: "Log in to a server, so that owner commands act on it",
		Long: "Log in to a server. The token is saved in $OLIMPYX_OWNER_HOME, by default ~/.olimpyx. The\n" +
			"password is not saved.",
		Example: "  belay owner login --server https://hub.example.org --email you@example.org --password-stdin < " +
			"password.txt",
		Annotations: command.Traits(command.Interactive),
		Args:        noPasswordArgument,
	}
	var login olimpyx.Login
	server := cmd.Flags().String("server", "", "the server's `URL` (default: that of the last login)")
	cmd.Flags().StringVar(&login.Email, "email", "", "the account's `address` (default: that of the last login)")
	password := passwordFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = withHomes(func(ctx context.Context, dir statedir.Dir, home owner.Home) (err error) {
		if isUnencrypted(*server) {
			render.Say("with http, the password and the token cross the network unencrypted")
		}
		login.Password, err = password()
		if err != nil {
			return err
		}
		a, err := owner.Login(ctx, dir, home, *server, login)
		if err != nil {
			return fmt.Errorf("cannot log in: %w", err)
		}
		if *asJSON {
			return render.JSON(a)
		}
		newDisplay().note("logged in as %s until %s; owner commands now act on %s, unless given --local", a.Owner.Email,
			a.ExpiresAt, a.Server)
		return nil
	})
	return cmd
}

func ownerLogoutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logout",
		Example: "  belay owner logout",
		Short:   "End the login, so that owner commands act on the embedded hub again",
		Args:    cobra.NoArgs,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = withHomes(func(ctx context.Context, dir statedir.Dir, home owner.Home) error {
		if err := owner.Logout(ctx, dir, home); err != nil {
			return err
		}
		if *asJSON {
			return render.JSON(map[string]bool{"logged_out": true})
		}
		render.Say("owner commands now act on the embedded hub")
		return nil
	})
	return cmd
}

// isUnencrypted reports whether a server's URL would send plain HTTP beyond this machine.
func isUnencrypted(server string) bool {
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" {
		return false
	}
	return !strings.EqualFold(u.Hostname(), "localhost") && !net.ParseIP(u.Hostname()).IsLoopback()
}
