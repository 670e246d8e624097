package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/daemon/hubtunnel"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/keeper"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/term/panehost"
	"github.com/belay/belay/supervisor"
)

// internalCommands are those that belay and harnesses run, and people do not.
func internalCommands() []*cobra.Command {
	hidden := func(use string, args cobra.PositionalArgs, body func(context.Context, []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Hidden: true, DisableFlagParsing: true, Args: args, RunE: act(body)}
	}
	return []*cobra.Command{
		hidden(api.KeeperCommand, cobra.ExactArgs(1), func(_ context.Context, args []string) error { return keeper.Keep(statedir.Run(args[0])) }),
		hidden(confine.InitCommand, cobra.NoArgs, func(context.Context, []string) error { return confine.Init() }),
		hidden(api.PaneHostCommand, cobra.ExactArgs(1), func(ctx context.Context, args []string) error { return panehost.Serve(ctx, args[0]) }),
		hidden(api.SupervisorCommand, cobra.RangeArgs(1, 2), func(ctx context.Context, args []string) error {
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
			defer stop()
			return supervisor.Serve(ctx, args[0], args[len(args)-1] == api.BriefFlag)
		}),
		{Use: remote.ServeCommand, Hidden: true, RunE: withClient(func(_ context.Context, c *supervisor.Client, _ []string) error { return c.ServeLink() })},
		hidden(hubtunnel.Command, cobra.NoArgs, serveForward),
		hidden(preflight.ProbeCommand, cobra.NoArgs, func(ctx context.Context, _ []string) error { return preflight.ServeProbe(ctx, os.Stdin, os.Stdout) }),
		hidden("uptake", cobra.ExactArgs(1), func(ctx context.Context, args []string) error { return keeper.PostUptake(ctx, args[0]) }),
		// A hook always succeeds: to a harness, a failing one can mean "block this prompt".
		hidden("hook", cobra.ArbitraryArgs, func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				if err := keeper.PostHook(ctx, args[0], io.NopCloser(os.Stdin)); err != nil {
					say("belay: %v", err)
				}
			}
			return nil
		}),
	}
}

func serveForward(ctx context.Context, _ []string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	return hubtunnel.Serve(ctx, os.Stdin, os.Stdout, func(ctx context.Context, dir statedir.Dir, served func()) error {
		executable, err := os.Executable()
		if err != nil {
			return err
		}
		c, err := supervisor.NewClient(supervisor.Options{StateDir: string(dir), Executable: executable})
		if err != nil {
			return err
		}
		defer c.Close()
		return holdSupervisor(ctx, c, sync.OnceFunc(served))
	})
}
