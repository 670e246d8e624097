package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

func spawnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "spawn NAME [flags] -- COMMAND...",
		Short: "Start an agent in the background",
		Long: "Start an agent in a pane, in a sandbox, with a hub session, and return once it has booted.\n" +
			"A name whose run has ended gets its next generation.",
		Example: "  belay spawn dev -- claude\n  belay spawn qa --dir ~/shop --policy qa.toml --prompt 'Run the tests' -- codex\n  belay spawn docs --recipe shop/coder --set area=docs",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 && len(args) != 1 {
				return errors.New("spawn takes a name, then --, then the agent's command")
			}
			return commandOrRecipe(cmd, args[1:])
		},
	}
	flags, asJSON, noWait := addAgentFlags(cmd), jsonFlag(cmd), noWaitFlag(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		spec, err := flags.build(args[1:])
		if err != nil {
			return err
		}
		spec.Name = args[0]
		if spec.Prompt != "" {
			warnOfInput()
		}
		st, err := c.Spawn(ctx, spec, *noWait)
		if err != nil {
			return err
		}
		if st.Name != spec.Name {
			say("the recipe is a singleton, and runs already as %s", st.Name)
		}
		if *noWait {
			return reportBoot(st, bootError(st, false), *asJSON)
		}
		if st, err = awaitPrompt(ctx, c, spec, st); st.Name == "" {
			return err
		}
		return reportBoot(st, err, *asJSON)
	})
	return cmd
}

// awaitPrompt waits for the verdict on the boot prompt of a run that has booted, and says if the start failed.
func awaitPrompt(ctx context.Context, c *supervisor.Client, spec supervisor.Spec, st supervisor.Status) (_ supervisor.Status, err error) {
	prompted := spec.Prompt+spec.Seat.Instructions != ""
	if prompted && st.State.Booted() {
		stuck := []lifecycle.State{lifecycle.Blocked, lifecycle.Ended}
		if st, err = c.Wait(ctx, supervisor.Condition{Target: targetOf(st), Prompted: true, Until: stuck, Any: true}); err != nil {
			return st, err
		}
	}
	return st, bootError(st, prompted)
}

func noWaitFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("no-wait", false, "return once the agent has started, not once it has booted")
}

func targetOf(st supervisor.Status) supervisor.Target {
	return supervisor.Target{Name: st.Name, Generation: st.Generation}
}

// bootError fails for an agent that died at start, unless it exited with 0, and for a prompt that did not go in.
func bootError(st supervisor.Status, prompted bool) (failed error) {
	switch {
	case st.State == lifecycle.Ended && !st.Finished():
		failed = endError(st, " at start")
	case prompted && st.Prompt != nil && !st.Prompt.Verdict.OK():
		failed = sendError(st.Name, *st.Prompt)
	case prompted && st.Prompt == nil:
		failed = sendError(st.Name, supervisor.Result{
			Verdict: "not delivered", Reason: "the agent is " + describe(st),
			Hint: "look with belay read NAME, and answer with belay keys NAME; the prompt waits for two minutes",
		})
	}
	return failed
}

func reportBoot(st supervisor.Status, failed error, asJSON bool) error {
	if failed == nil || asJSON {
		return errors.Join(printRun(st, asJSON), failed)
	}
	return failed
}

func restartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restart NAME", Short: "Stop an agent's run, and start its next generation from the captured recipe",
		Example: "  belay restart dev", Args: oneName,
	}
	target, grace, asJSON, noWait := targetFlag(cmd), graceFlag(cmd), jsonFlag(cmd), noWaitFlag(cmd)
	var accept supervisor.Acceptance
	acceptFlag(cmd, &accept)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		st, err := c.Restart(ctx, target(args[0]), supervisor.Restarting{Grace: *grace, NoWait: *noWait, Accept: accept})
		if err != nil {
			return err
		}
		for _, line := range describeEdits(st) {
			say("%s: %s", st.Name, line)
		}
		return reportBoot(st, bootError(st, false), *asJSON)
	})
	return cmd
}

func graceFlag(cmd *cobra.Command) *time.Duration {
	grace := new(time.Duration)
	durationFlag(cmd, grace, "grace", lifecycle.DefaultGrace, "how long an agent gets to leave before it is killed")
	return grace
}
