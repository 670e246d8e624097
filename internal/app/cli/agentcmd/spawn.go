package agentcmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/app/launch"
	"github.com/belay/belay/supervisor"
)

// Spawn returns the command `belay spawn`.
func Spawn() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "spawn NAME [flags] -- COMMAND...",
		Short: "Start an agent in the background",
		Long: "Start an agent in a sandboxed pane, open its session on the hub, and return once it has booted.\n" +
			"If an agent with this name has ended, this starts its next run.",
		Example: "  belay spawn dev -- claude\n" +
			"  belay spawn qa --dir ~/shop --policy qa.toml --prompt 'Run the tests' -- codex\n" +
			"  belay spawn docs --recipe shop/coder --set area=docs",
		Annotations:       command.Traits(command.TextFromInput, command.TrailingCommand),
		ValidArgsFunction: command.CompleteAgent,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 && len(args) != 1 {
				return errors.New("spawn takes a name, then --, then the agent's command")
			}
			return commandOrRecipe(cmd, args[1:])
		},
	}
	flags := command.AddAgentFlags(cmd)
	asJSON := command.JSONFlag(cmd)
	noWait := noWaitFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		spec, err := flags.Build(args[1:])
		if err != nil {
			return err
		}
		spec.Name = args[0]
		if spec.Prompt != "" {
			warnOfInput()
		}
		stopSaying := command.SayPodTrouble(ctx, c, spec.Name)
		st, err := c.Spawn(command.SayingLeftOut(ctx), spec, *noWait)
		stopSaying()
		if err != nil {
			return err
		}
		command.MentionLeftOut(st)
		if st.Name != spec.Name {
			render.Say("the recipe is a singleton, and runs already as %s", st.Name)
		}
		if *noWait {
			return reportBoot(st, exit.OfBoot(st, false), *asJSON)
		}
		st, err = launch.AwaitPrompt(ctx, c, spec, st)
		if st.Name == "" {
			return err
		}
		return reportBoot(st, err, *asJSON)
	})
	return cmd
}

func noWaitFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("no-wait", false, "return once the agent has started, not once it has booted")
}

func reportBoot(st supervisor.Status, failed error, asJSON bool) error {
	if failed == nil || asJSON {
		return errors.Join(render.Run(st, asJSON), failed)
	}
	return failed
}

// Restart returns the command `belay restart`.
func Restart() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "restart NAME",
		Short:             "Stop an agent, and start it again with its saved launch settings",
		Example:           "  belay restart dev",
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	target := command.TargetFlag(cmd)
	grace := command.GraceFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	noWait := noWaitFlag(cmd)
	var accept supervisor.Acceptance
	command.AcceptFlag(cmd, &accept)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		st, err := c.Restart(ctx, target(args[0]), supervisor.Restarting{Grace: *grace, NoWait: *noWait, Accept: accept})
		if err != nil {
			return err
		}
		for _, line := range render.DescribeEdits(st) {
			render.Say("%s: %s", st.Name, line)
		}
		return reportBoot(st, exit.OfBoot(st, false), *asJSON)
	})
	return cmd
}
