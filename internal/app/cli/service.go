package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/systemd"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

func serviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "service", Short: "Print a systemd user unit, with which agents outlive a logout and come back after a reboot",
		Example: "  mkdir -p ~/.config/systemd/user\n  belay service > ~/.config/systemd/user/belay.service\n" +
			"  systemctl --user enable --now belay\n  loginctl enable-linger",
		Args: cobra.NoArgs,
		RunE: act(func(context.Context, []string) error {
			dir, err := statedir.Default()
			if err != nil {
				return err
			}
			executable, err := os.Executable()
			if err != nil {
				return err
			}
			if strings.Contains(executable, "/go-build") {
				say("%s is temporary; install belay, and print the unit again", executable)
			}
			unit, err := systemd.Unit(executable, string(dir))
			fmt.Print(unit)
			return err
		}),
	}
	cmd.AddCommand(&cobra.Command{
		Use: "run", Short: "Start the supervisor, and keep one running until a signal or belay shutdown",
		Example: "  belay service run", Args: cobra.NoArgs,
		RunE: withClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
			defer stop()
			return holdSupervisor(ctx, c, func() {})
		}),
	})
	return cmd
}

// holdSupervisor keeps one running until ctx ends or belay is shut down, and calls answered whenever it is heard from.
func holdSupervisor(ctx context.Context, c *supervisor.Client, answered func()) error {
	for _, err := range c.Changes(ctx) {
		if err != nil {
			return err
		}
		answered()
	}
	return nil
}
