package agentcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/supervisor"
)

// Control returns the command `belay control`.
func Control() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "control NAME ACTION [INPUT]",
		Short:             "Run an action that an agent's recipe declares",
		Example:           "  belay control qa review 'the cart branch'\n  belay inspect qa control",
		Annotations:       command.Traits(command.RemoteClient),
		ValidArgsFunction: command.CompleteAgent,
		Args:              cobra.RangeArgs(2, 3),
	}
	var a supervisor.Action
	target := command.TargetFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	command.DurationFlag(cmd, &a.Timeout, "timeout", supervisor.DefaultSendTimeout,
		"how long to wait for the agent to be ready")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		a.Target = target(args[0])
		a.Action = args[1]
		if len(args) > 2 {
			a.Input = args[2]
		}
		done, err := c.Control(ctx, a)
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = render.JSON(done)
		case done.Outcome.OK():
			fmt.Println(done.Outcome)
		}
		if !done.Outcome.OK() {
			return fmt.Errorf("the action %s of %s was not done (%s): %s", done.Action, a.Name, done.Outcome, done.Reason)
		}
		return err
	})
	return cmd
}
