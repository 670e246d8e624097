package agentcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/supervisor"
)

// Stop returns the command `belay stop`.
func Stop() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "stop NAME",
		Short:             "Stop an agent, and wait until all its processes are gone",
		Example:           "  belay stop dev\n  belay stop dev --grace 0",
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	target := command.TargetFlag(cmd)
	grace := command.GraceFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		st, err := c.Stop(ctx, target(args[0]), *grace)
		if err != nil {
			return err
		}
		return render.Run(st, *asJSON)
	})
	return cmd
}

// Shutdown returns the command `belay shutdown`.
func Shutdown() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "shutdown",
		Short:   "Stop every agent, and belay's own processes",
		Example: "  belay shutdown --grace 2s",
		Args:    cobra.NoArgs,
	}
	grace := command.GraceFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
		o, err := c.Shutdown(ctx, *grace)
		if err != nil {
			return err
		}
		if *asJSON {
			return render.JSON(o)
		}
		for _, st := range o.Agents {
			render.Say("%s: %s", st.Name, feed.Describe(st))
			render.WarnChanges(st)
			if st.SessionState == run.SessionPending {
				render.Say("%s: the hub has not confirmed the end of its session; the next belay command tries again, or else "+
					"it expires", st.Name)
			}
		}
		if o.Queue != nil && o.Queue.Paused == "" && o.Queue.Queued > o.Queue.Held {
			render.Say("%d items stay queued, and start with the next belay command; to hold them, run "+
				"belay queue pause before belay shutdown", o.Queue.Queued)
		}
		return nil
	})
	return cmd
}
