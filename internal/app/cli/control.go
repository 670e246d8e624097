package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/supervisor"
)

func controlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "control NAME ACTION [INPUT]", Short: "Do one of the actions that an agent's recipe declares",
		Example: "  belay control qa review 'the cart branch'\n  belay inspect qa control", Args: cobra.RangeArgs(2, 3),
	}
	var a supervisor.Action
	target, asJSON := targetFlag(cmd), jsonFlag(cmd)
	durationFlag(cmd, &a.Timeout, "timeout", supervisor.DefaultSendTimeout, "how long to wait for the agent to be ready")
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		a.Target, a.Action, a.Input = target(args[0]), args[1], append(args, "")[2]
		done, err := c.Control(ctx, a)
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(done)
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
