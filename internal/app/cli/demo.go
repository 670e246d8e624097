package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Start scripted agents, kill one with SIGKILL, and watch its session end",
		Long:    "Start two scripted agents in a temporary state directory, have them pass a task through the hub,\nkill one with SIGKILL, measure how soon its session ends, and clean up. It needs no key and no network.",
		Example: "  belay demo", Args: cobra.NoArgs,
		RunE: act(func(ctx context.Context, _ []string) error {
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			return demo.Run(ctx, os.Stdout)
		}),
	}
}
