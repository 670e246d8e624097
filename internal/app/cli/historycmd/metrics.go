package historycmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/metrics"
	"github.com/belay/belay/supervisor"
)

// Metrics returns the command `belay metrics`.
func Metrics() *cobra.Command {
	return &cobra.Command{
		Use:     "metrics",
		Short:   "Print the agents' metrics in Prometheus's text format",
		Example: "  belay metrics > belay.tmp && mv belay.tmp /var/lib/node_exporter/belay.prom",
		Args:    cobra.NoArgs,
		RunE: command.WithClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
			o, err := c.Status(ctx, supervisor.Target{})
			if err != nil {
				return err
			}
			usage, err := c.Usage(ctx)
			if err == nil {
				_, err = fmt.Print(metrics.Text(o.Agents, usage))
			}
			return err
		}),
	}
}
