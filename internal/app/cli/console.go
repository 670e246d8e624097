package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/metrics"
	"github.com/belay/belay/internal/app/tui"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/supervisor"
)

func topCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "top", Short: "Watch all agents, with those that need you first, and act on them",
		Long:    "Show every agent, the selected one's screen and the latest events. Press ? for the keys.",
		Example: "  belay top\n  belay top --filter qa --no-bell\n  belay top --host web1,web2,local", Args: cobra.NoArgs,
	}
	filter := cmd.Flags().String("filter", "", "start with only the agents that match these `words`")
	silent := cmd.Flags().Bool("no-bell", false, "do not ring when an agent comes to need you")
	top := func(ctx context.Context, all []*supervisor.Client, _ []string) error {
		if !atTerminal() {
			return hint.With(errors.New("top needs a terminal"), "belay status prints the same once; over SSH, use ssh -t")
		}
		o := tui.Options{Filter: *filter, Bell: !*silent}
		for _, c := range all {
			o.Sources = append(o.Sources, tui.Source{Name: hostOf(c), Client: c})
		}
		err := tui.Top(ctx, o)
		if errors.Is(err, tui.ErrShutDown) {
			say("%v", err)
			return nil
		}
		return err
	}
	cmd.RunE = withHosts(withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		return top(ctx, []*supervisor.Client{c}, args)
	}), top)
	return cmd
}

func metricsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "metrics", Short: "Print the agents' metrics in Prometheus's text format",
		Example: "  belay metrics > belay.tmp && mv belay.tmp /var/lib/node_exporter/belay.prom", Args: cobra.NoArgs,
		RunE: withClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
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
