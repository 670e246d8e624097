package admincmd

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/demo"
)

// Demo returns the command `belay demo`.
func Demo() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch a backlog become signed commits, and belay clean up after a kill",
		Long: "Queue three items for scripted agents in a temporary repository, land those that pass when merged,\n" +
			"and verify the commits. Then have two agents pass a task through the hub, kill one with SIGKILL,\n" +
			"measure how soon its session ends, and clean up. The demo needs no API key and no network. Without\n" +
			"git 2.38 or later, it leaves out the backlog.",
		Example: "  belay demo",
		Args:    cobra.NoArgs,
		RunE: command.Act(func(ctx context.Context, _ []string) error {
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			return demo.Run(ctx, os.Stdout)
		}),
	}
}
