package admincmd

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/systemd"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// Service returns the command `belay service`.
func Service() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Print a systemd user unit that keeps agents running across logouts and reboots",
		Example: "  mkdir -p ~/.config/systemd/user\n  belay service > ~/.config/systemd/user/belay.service\n" +
			"  systemctl --user enable --now belay\n  loginctl enable-linger",
		Args: cobra.NoArgs,
		RunE: command.Act(func(context.Context, []string) error {
			dir, err := statedir.Default()
			if err != nil {
				return err
			}
			executable, err := os.Executable()
			if err != nil {
				return err
			}
			if strings.Contains(executable, "/go-build") {
				render.Say("%s is temporary; install belay, and print the unit again", executable)
			}
			unit, err := systemd.Unit(executable, string(dir))
			fmt.Print(unit)
			return err
		}),
	}
	cmd.AddCommand(&cobra.Command{
		Use:         "run",
		Short:       "Keep a supervisor running until a signal or belay shutdown",
		Example:     "  belay service run",
		Annotations: command.Traits(command.Interactive),
		Args:        cobra.NoArgs,
		RunE: command.WithClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
			defer stop()
			return command.HoldSupervisor(ctx, c, func() {})
		}),
	})
	return cmd
}
