package agentcmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/tui"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/supervisor"
)

// Top returns the command `belay top`.
func Top() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "top",
		Short:       "Watch and control all agents; those that need you come first",
		Long:        "Show every agent, the screen of the selected agent, and the latest events. Press ? for the keys.",
		Example:     "  belay top\n  belay top --filter qa --no-bell\n  belay top --host web1,web2,local",
		Annotations: command.Traits(command.SeveralHosts, command.Interactive),
		Args:        cobra.NoArgs,
	}
	filter := cmd.Flags().String("filter", "", "start with only the agents that match these `words`")
	silent := cmd.Flags().Bool("no-bell", false, "do not ring the bell when an agent needs you")
	top := func(ctx context.Context, all []*supervisor.Client, _ []string) error {
		if !render.AtTerminal() {
			return hint.With(errors.New("top needs a terminal"), "belay status prints the same once; over SSH, use ssh -t")
		}
		o := tui.Options{Filter: *filter, Bell: !*silent}
		for _, c := range all {
			o.Sources = append(o.Sources, tui.Source{Name: command.HostOf(c), Client: c})
		}
		err := tui.Top(ctx, o)
		if errors.Is(err, tui.ErrShutDown) {
			render.Say("%v", err)
			return nil
		}
		return err
	}
	cmd.RunE = command.WithHosts(command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		return top(ctx, []*supervisor.Client{c}, args)
	}), top)
	return cmd
}
