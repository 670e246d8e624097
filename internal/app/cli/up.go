package cli

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/team"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

// upFlags are those of up.
type upFlags struct {
	dryRun, asJSON bool
	substrate      string
	accept         supervisor.Acceptance
	waivers        map[string]string
}

func upCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "up [FILE]", Short: "Make the running team match its file",
		Long: "Start the agents of a team file, by default belay.toml, in parallel and in their order. Keep those that\n" +
			"are healthy and unchanged, replace the rest, and stop those that have left the file. An error in the files\n" +
			"starts nothing. An agent that the hub has stopped stays down until belay restart.",
		Example: "  belay up\n  belay up review.toml --dry-run\n  belay up --wait --timeout 30m --out results", Args: cobra.MaximumNArgs(1),
	}
	var u upFlags
	f := cmd.Flags()
	f.BoolVar(&u.dryRun, "dry-run", false, "say what would change, and change nothing")
	f.BoolVar(&u.asJSON, "json", false, "print JSON")
	f.StringVar(&u.substrate, "substrate", "", "what hosts the panes of agents that name none (default: auto)")
	completeFlag(cmd, "substrate", spec.Hosting...)
	acceptFlag(cmd, &u.accept)
	waiveFlag(cmd, &u.waivers)
	wait := f.Bool("wait", false, "wait until the team is done, and then stop it; the exit codes are those of run")
	waited := addWaitFlags(cmd, &u)
	cmd.MarkFlagsMutuallyExclusive("wait", "dry-run")
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if *wait {
			return waited.run(ctx, c, args)
		}
		if i := slices.IndexFunc(waitFlags, f.Changed); i >= 0 {
			return usage("--%s needs --wait", waitFlags[i])
		}
		crew, err := loadCrew(c, args)
		if err != nil {
			return err
		}
		moves, err := u.plan(ctx, crew)
		if err != nil || u.dryRun {
			return err
		}
		if err := crew.Up(ctx, moves, false); err != nil {
			return err
		}
		return reportMoves(crew, moves, u.asJSON, "are not up")
	})
	return cmd
}

// plan returns moves that can all be made. For a dry run it shows them.
func (u upFlags) plan(ctx context.Context, crew *team.Crew) ([]*team.Move, error) {
	for i := range crew.Agents {
		a := &crew.Agents[i]
		if a.Substrate == "" && u.substrate != "" {
			a.Typed = []string{"substrate"}
		}
		a.Substrate, a.Accept, a.Waivers = cmp.Or(a.Substrate, u.substrate), u.accept, u.waivers
	}
	moves, err := crew.Plan(ctx)
	if err != nil {
		return nil, err
	}
	var refused bool
	for _, m := range moves {
		failure{error: m.Err}.report(os.Stderr)
		refused = refused || m.Err != nil
		for _, change := range m.Wider {
			say("%s: wider: %s", m.Name, scrub.Line(change.String(), 400))
		}
	}
	if u.dryRun && !u.asJSON {
		err = printPlan(moves)
	}
	unaccepted := team.Unaccepted(moves)
	if u.dryRun || refused || unaccepted != nil {
		err = cmp.Or(reportMoves(crew, moves, u.asJSON, "cannot start, so nothing was changed"), err)
	}
	if u.dryRun {
		failure{error: unaccepted}.report(os.Stderr)
		return moves, err
	}
	return moves, cmp.Or(err, unaccepted)
}
