package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "policy", Short: "Check a policy, find the rules that an agent lacks, and accept an edit", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usage("policy takes check, suggest or apply") },
	}
	cmd.AddCommand(policyCheckCommand(), policySuggestCommand(), policyApplyCommand())
	return cmd
}

func acceptFlag(cmd *cobra.Command, into *supervisor.Acceptance) {
	cmd.Flags().StringVar((*string)(into), "accept", "", "accept what has become wider in the policy; with an `ID`, only if it is still that difference")
	cmd.Flags().Lookup("accept").NoOptDefVal = string(spec.AcceptAny)
}

func policyCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check FILE", Short: "Print the effective policy of a file or a preset, or what is wrong with it",
		Example: "  belay policy check qa.toml\n  belay policy check read-only", Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = act(func(_ context.Context, args []string) error {
		p, err := resolve.ReadPolicy(args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(p)
		}
		return toml.NewEncoder(os.Stdout).Encode(p)
	})
	return cmd
}

func policySuggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "suggest NAME", Short: "Turn an agent's refused connections into rules to paste",
		Example: "  belay policy suggest dev", Args: oneName,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		refusals, err := c.Refusals(ctx, supervisor.Target{Name: args[0]})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(struct {
				Refusals []supervisor.Refusal `json:"refusals"`
			}{refusals})
		case len(refusals) == 0:
			say("%s has been refused no connection that a new rule would allow", args[0])
			return nil
		}
		fmt.Println("[network]\nallow = [")
		for _, r := range refusals {
			fmt.Printf("  %q, # %s\n", r.Rule, scrub.Line(r.Target+": "+r.Why, 400))
		}
		fmt.Println("]")
		say("the agent chose these; add those that you trust to its policy, then run belay policy apply %s --accept", args[0])
		return nil
	})
	return cmd
}

func policyApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply NAME", Short: "Show what has become wider in an agent's policy, and with --accept apply it",
		Long: "What an edit to a policy or a budget makes tighter applies by itself. What it makes wider waits for\n" +
			"--accept, because an agent can edit files in its directory. The exit code is 1 while something waits.",
		Example: "  belay policy apply dev\n  belay policy apply dev --accept", Args: oneName,
	}
	target, asJSON := targetFlag(cmd), jsonFlag(cmd)
	var accept supervisor.Acceptance
	acceptFlag(cmd, &accept)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		st, err := c.Review(ctx, target(args[0]), "")
		if err == nil && accept != "" && st.Policy != nil && len(st.Policy.Wider) > 0 {
			// By its ID, so that what is printed is what was accepted.
			shown := st.Policy
			if accept == spec.AcceptAny {
				accept = supervisor.Acceptance(shown.ID)
			}
			if st, err = c.Review(ctx, targetOf(st), accept); err == nil {
				for _, change := range shown.Wider {
					say("accepted: %s", change)
				}
			}
		}
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(st)
		} else {
			for _, line := range describeEdits(st) {
				fmt.Println(line)
			}
		}
		if st.Policy != nil && (st.Policy.Error != "" || len(st.Policy.Wider) > 0) {
			return errors.New("the policy in force is not what its files say")
		}
		say("%s: nothing waits to be accepted", st.Name)
		return err
	})
	return cmd
}

// describeEdits says how a run differs from its policy's files.
func describeEdits(st supervisor.Status) (lines []string) {
	if st.Policy == nil {
		return nil
	}
	if st.Policy.Error != "" {
		lines = append(lines, "broken, so the last good policy holds: "+scrub.Line(st.Policy.Error, 2000))
	}
	for _, c := range st.Policy.AtRestart {
		lines = append(lines, "waits for belay restart: "+c.String())
	}
	for _, c := range st.Policy.Wider {
		lines = append(lines, "wider, and not in force: "+c.String())
	}
	if len(st.Policy.Wider) > 0 {
		lines = append(lines, fmt.Sprintf("if that is your edit: belay policy apply %s --accept=%s", st.Name, st.Policy.ID))
	}
	return lines
}
