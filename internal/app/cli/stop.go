package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "stop NAME", Short: "End an agent's run, and return when all its processes are gone",
		Example: "  belay stop dev\n  belay stop dev --grace 0", Args: oneName,
	}
	target, grace, asJSON := targetFlag(cmd), graceFlag(cmd), jsonFlag(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		st, err := c.Stop(ctx, target(args[0]), *grace)
		if err != nil {
			return err
		}
		return printRun(st, *asJSON)
	})
	return cmd
}

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rm NAME", Short: "Forget an ended agent: its traces, private home, identity and variables",
		Example: "  belay rm dev", Args: oneName,
	}
	target := targetFlag(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		return c.Remove(ctx, target(args[0]))
	})
	return cmd
}

func shutdownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "shutdown", Short: "End every run, and belay's own processes",
		Example: "  belay shutdown --grace 2s", Args: cobra.NoArgs,
	}
	grace, asJSON := graceFlag(cmd), jsonFlag(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
		o, err := c.Shutdown(ctx, *grace)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(o)
		}
		for _, st := range o.Agents {
			say("%s: %s", st.Name, describe(st))
			warnChanges(st)
			if st.SessionState == run.SessionPending {
				say("%s: the hub has not confirmed the end of its session; the next belay command tries again, or else it expires", st.Name)
			}
		}
		return nil
	})
	return cmd
}
