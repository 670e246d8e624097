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
		Short: "Watch belay run two scripted agents, and clean up after one is killed",
		Long: "Start two scripted agents in a temporary state directory, and have them pass a task through the\n" +
			"hub. Then kill one with SIGKILL, measure how soon its session ends, and clean up. The demo needs\n" +
			"no API key and no network.",
		Example: "  belay demo",
		Args:    cobra.NoArgs,
		RunE: command.Act(func(ctx context.Context, _ []string) error {
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			return demo.Run(ctx, os.Stdout)
		}),
	}
}
