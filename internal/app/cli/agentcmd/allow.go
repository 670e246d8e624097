package agentcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

// Allow returns the command `belay allow`.
func Allow() *cobra.Command {
	var rule policies.Rule
	cmd := &cobra.Command{
		Use:   "allow NAME HOST[:PORT]",
		Short: "Let an agent reach a host now",
		Long: "Let an agent reach a host, with no restart and no policy file. With no port, that is 80 and 443.\n" +
			"A URL or a git remote stands for its host and port.\n" +
			"The rule lasts through restarts, until the agent is spawned anew.",
		Example: "  belay allow dev pkg.example.org\n  belay allow dev git.example.org:22 --always\n" +
			"  belay allow dev localhost:5432",
		ValidArgsFunction: command.CompleteAgent,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 2 {
				return exit.Usagef("allow takes an agent's name and one host")
			}
			rule, err = ruleFor(args[1])
			return err
		},
	}
	always := cmd.Flags().Bool("always", false,
		"also add the rule to the agent's policy file, or to your default policy if it has none")
	target := command.TargetFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		given, err := c.Allow(ctx, target(args[0]), rule, *always)
		if err != nil {
			return err
		} else if *asJSON {
			return render.JSON(given)
		}
		st := given.Status
		if st.State != lifecycle.Ended {
			render.Say("%s may now reach %s", st.Name, rule)
		}
		if given.File != "" {
			render.Say("%s is in %s, for every agent that uses that policy", rule, given.File)
		}
		for _, line := range render.DescribeEdits(st) {
			render.Say("%s: policy: %s", st.Name, line)
		}
		return nil
	})
	return cmd
}
