package agentcmd

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// Remove returns the command `belay rm`.
func Remove() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm (NAME... | --ended)",
		Short: "Delete ended agents, with their traces, homes, identities and variables",
		Long: "Delete each agent that is named. If one cannot be deleted, the others still are, and the exit\n" +
			"code is 1. An agent's clone goes too, and its branch stays. rm refuses an agent whose clone has\n" +
			"work that has not come back.",
		Example:           "  belay rm dev\n  belay rm dev-1 dev-2\n  belay rm --ended",
		ValidArgsFunction: completeMoreAgents,
	}
	target := command.TargetFlag(cmd)
	ended := cmd.Flags().Bool("ended", false, "delete every agent that has ended and is not about to restart")
	cmd.Args = func(cmd *cobra.Command, names []string) error {
		switch {
		case *ended == (len(names) > 0):
			return errors.New("rm takes the names of agents, or --ended")
		case cmd.Flags().Changed("generation") && len(names) != 1:
			return errors.New("--generation needs exactly one agent's name")
		}
		return nil
	}
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, names []string) error {
		if *ended {
			return removeEnded(ctx, c)
		}
		var targets []supervisor.Target
		for _, name := range names {
			if !slices.Contains(targets, target(name)) {
				targets = append(targets, target(name))
			}
		}
		return removeEach(targets, func(t supervisor.Target) error { return c.Remove(ctx, t) })
	})
	return cmd
}

func removeEnded(ctx context.Context, c *supervisor.Client) error {
	overview, err := c.Status(ctx, supervisor.Target{})
	if err != nil {
		return err
	}
	var targets []supervisor.Target
	if overview.Queue != nil && overview.Queue.Total() > 0 {
		// The overview has only the first few of the items that ended without a run.
		listing, err := c.ListQueue(ctx)
		if err != nil {
			return err
		}
		for _, it := range listing.Items {
			if it.Outcome != "" && it.Generation == 0 {
				targets = append(targets, supervisor.Target{Name: it.Name})
			}
		}
	}
	for _, st := range overview.Agents {
		if st.State == lifecycle.Ended && st.RestartAt.IsZero() && st.Generation > 0 {
			targets = append(targets, supervisor.Target{Name: st.Name, Generation: st.Generation})
		}
	}
	if targets == nil {
		render.Say("no agent has ended")
	}
	return removeEach(targets, func(t supervisor.Target) error {
		err := c.Remove(ctx, t)
		if err == nil {
			render.Say("removed %s", t.Name)
		}
		return err
	})
}

// removeEach goes on after a failure, which it prints.
func removeEach(targets []supervisor.Target, remove func(supervisor.Target) error) (result error) {
	for _, t := range targets {
		if err := remove(t); err != nil {
			exit.Error{Err: err}.Report(os.Stderr)
			result = exit.Error{Code: exit.CodeFailure}
		}
	}
	return result
}

// completeMoreAgents completes any argument to the name of an agent that has not been named yet.
func completeMoreAgents(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, directive := command.CompleteAgent(cmd, nil, typed)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(given, name) }), directive
}
