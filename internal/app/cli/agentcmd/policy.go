package agentcmd

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/app/launch"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

// Policy returns the command `belay policy`.
func Policy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Check a policy, suggest missing rules, or accept an edit",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return exit.Usagef("policy takes check, suggest or apply") },
	}
	cmd.AddCommand(policyCheckCommand(), policySuggestCommand(), policyApplyCommand())
	return cmd
}

func policyCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "check FILE",
		Short:       "Check a policy file or a preset, and print the effective policy",
		Example:     "  belay policy check qa.toml\n  belay policy check read-only",
		Annotations: command.Traits(command.PathArgument),
		Args:        cobra.ExactArgs(1),
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.Act(func(_ context.Context, args []string) error {
		p, err := resolve.ReadPolicy(args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return render.JSON(p)
		}
		return toml.NewEncoder(os.Stdout).Encode(p)
	})
	return cmd
}

func policySuggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "suggest NAME",
		Short:             "Print rules that would allow the connections that an agent was refused",
		Example:           "  belay policy suggest dev",
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		refusals, err := c.Refusals(ctx, supervisor.Target{Name: args[0]})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return render.JSON(struct {
				Refusals []supervisor.Refusal `json:"refusals"`
			}{refusals})
		case len(refusals) == 0:
			render.Say("%s has been refused no connection that a new rule would allow", args[0])
			return nil
		}
		fmt.Println("[network]\nallow = [")
		for _, r := range refusals {
			fmt.Printf("  %q, # %s\n", r.Rule, scrub.Line(r.Target+": "+r.Why, 400))
		}
		fmt.Println("]")
		render.Say("the agent chose these; for each that you trust, run belay allow %s RULE, with --always to keep it",
			args[0])
		return nil
	})
	return cmd
}

func policyApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply NAME",
		Short: "Show the extra access that an edited policy grants, and apply it with --accept",
		Long: "An edit that restricts a policy or a budget applies by itself. An edit that grants more access\n" +
			"waits for --accept, because an agent can edit the files in its directory. The exit code is 1\n" +
			"while an edit is waiting.",
		Example:           "  belay policy apply dev\n  belay policy apply dev --accept",
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	target := command.TargetFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	var accept supervisor.Acceptance
	command.AcceptFlag(cmd, &accept)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		st, err := c.Review(ctx, target(args[0]), "")
		if err == nil && accept != "" && st.Policy != nil && len(st.Policy.Wider) > 0 {
			// By its ID, so that what is printed is what was accepted.
			shown := st.Policy
			if accept == spec.AcceptAny {
				accept = supervisor.Acceptance(shown.ID)
			}
			st, err = c.Review(ctx, launch.TargetOf(st), accept)
			if err == nil {
				for _, change := range shown.Wider {
					render.Say("accepted: %s", change)
				}
			}
		}
		if err != nil {
			return err
		}
		if *asJSON {
			err = render.JSON(st)
		} else {
			for _, line := range render.DescribeEdits(st) {
				fmt.Println(line)
			}
		}
		if st.Policy != nil && (st.Policy.Error != "" || len(st.Policy.Wider) > 0) {
			return errors.New("the current policy differs from its files")
		}
		render.Say("%s: nothing waits to be accepted", st.Name)
		return err
	})
	return cmd
}
