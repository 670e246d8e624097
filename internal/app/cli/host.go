package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/supervisor"
)

// How a command, by its name, takes --host. One that is not named here runs on the host as a whole.
var (
	// viaClient commands run here, and so carry on over a new link if one drops.
	viaClient = []string{"send", "wait", "control"}
	// severalHosts commands do too, and take more than one.
	severalHosts = []string{"status", "events", "top", "report"}
	// interactive commands read their input with no flag that says so, and on one host always run there.
	interactive = []string{"top", "run", "attach", "replay", "mcp", "login", "add-owner"}
	// The commands under takeText read it for a text that is given as -.
	takeText = []string{"memory", "notify", "owner", "hub", "spawn"}
)

type hostsKey struct{}

// addHosts gives the public commands --host. With told, the command line has come from another host.
func addHosts(root *cobra.Command, args []string, told bool) {
	given := root.PersistentFlags().StringArray("host", nil, "act on this ssh `destination` (default: $"+remote.Variable+")")
	if told {
		return
	}
	var wrap func(cmd *cobra.Command)
	wrap = func(cmd *cobra.Command) {
		for _, sub := range cmd.Commands() {
			wrap(sub)
		}
		here := cmd.RunE
		if here == nil || cmd.DisableFlagParsing {
			return
		}
		cmd.RunE = func(cmd *cobra.Command, rest []string) error {
			hosts, err := chosenHosts(*given)
			name := strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")
			switch several := slices.Contains(severalHosts, name); {
			case err != nil:
				return err
			case len(hosts) > 1 && !several:
				return hint.With(usage("%s acts on one host, and was given %s", name, strings.Join(hosts, ", ")), "name one with --host")
			case len(hosts) == 1 && hosts[0] != remote.Local && (!several && !slices.Contains(viaClient, name) || slices.Contains(interactive, name)):
				return act(func(ctx context.Context, _ []string) error { return runThere(ctx, hosts[0], cmd, args) })(cmd, rest)
			}
			cmd.SetContext(context.WithValue(cmd.Context(), hostsKey{}, hosts))
			return here(cmd, rest)
		}
	}
	wrap(root)
}

// hostsGiven reports whether the operator has named any host, if only this machine.
func hostsGiven(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("host") || strings.TrimSpace(os.Getenv(remote.Variable)) != ""
}

func chosenHosts(given []string) ([]string, error) {
	if len(given) > 0 {
		return remote.Names(given...)
	} else if list := strings.TrimSpace(os.Getenv(remote.Variable)); list != "" {
		return remote.Names(list)
	}
	return []string{remote.Local}, nil
}

func hostsOf(ctx context.Context) []string {
	if hosts, ok := ctx.Value(hostsKey{}).([]string); ok {
		return hosts
	}
	return []string{remote.Local}
}

// readsInput reports whether a parsed command has a use for standard input.
func readsInput(cmd *cobra.Command) bool {
	own := cmd.Flags().Args()
	if dash := cmd.ArgsLenAtDash(); dash >= 0 && (cmd.Parent().Name() == "notify" || cmd.Name() == "spawn") {
		own = own[:dash]
	}
	asked := slices.Contains(own, "-")
	cmd.Flags().Visit(func(f *pflag.Flag) {
		asked = asked || f.Value.String() == "-" || strings.HasSuffix(f.Name, "stdin")
	})
	return slices.Contains(interactive, cmd.Name()) || asked && slices.Contains(takeText, strings.Fields(cmd.CommandPath())[1])
}

func runThere(ctx context.Context, host string, cmd *cobra.Command, args []string) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	c := remote.Command{Args: args, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals}
	// Unlike ssh, leave alone the input of a loop around a command that has no use for it.
	if readsInput(cmd) {
		c.Stdin = os.Stdin
	}
	c.Pass, _ = cmd.Flags().GetStringArray("env")
	code, err := remote.Host{Name: host}.Run(ctx, c)
	switch {
	case cmd.Name() == "run" && code != 0:
		err = nil // the code may be the agent's
	case cmd.Name() == "run" && err != nil:
		code = exitRefused
	case err != nil:
		code = max(code, exitFailure)
	}
	if code == 0 {
		return nil
	}
	return failure{error: err, code: code}
}

func newClient(host string, batch bool) (*supervisor.Client, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return supervisor.NewClient(supervisor.Options{Executable: executable, Host: host, Batch: batch})
}

// withHosts is act for a body that talks to several supervisors, each of which may be out of reach.
func withHosts(one func(*cobra.Command, []string) error, several func(ctx context.Context, all []*supervisor.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		hosts := hostsOf(cmd.Context())
		if len(hosts) == 1 {
			return one(cmd, args)
		}
		return act(func(ctx context.Context, args []string) error {
			var all []*supervisor.Client
			for _, host := range hosts {
				c, err := newClient(host, true)
				if err != nil {
					return err
				}
				defer c.Close()
				all = append(all, c)
			}
			return several(ctx, all, args)
		})(cmd, args)
	}
}

// hostFailure reports what one of several hosts could not do. The command's own failure is then silent.
func hostFailure(host string, err error) error {
	if !strings.Contains(err.Error(), host) {
		err = hint.With(errors.New(host+": "+err.Error()), "%s", hint.Of(err))
	}
	failure{error: err}.report(os.Stderr)
	return failure{code: exitFailure}
}
