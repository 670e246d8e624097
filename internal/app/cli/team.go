package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/team"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

func teamPath(args []string) (string, error) { return team.Locate(append(args, team.DefaultFile)[0]) }

// loadCrew reads the team file that args name. With an error in the file, the crew has no agents.
func loadCrew(c *supervisor.Client, args []string) (*team.Crew, error) {
	path, err := teamPath(args)
	if err != nil {
		return nil, err
	}
	t, err := team.Load(path)
	crew := &team.Crew{Team: t, Place: func(a team.Agent) *supervisor.Client { return c.On(a.Host) }, Booted: awaitPrompt, Progress: sayMove}
	dir, lost := statedir.Default()
	if lost = cmp.Or(lost, crew.Recall(dir)); lost != nil {
		return nil, lost
	}
	return crew, err
}

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [FILE]", Short: "Write a small, commented team file", Example: "  belay init", Args: cobra.MaximumNArgs(1),
		RunE: act(func(_ context.Context, args []string) error {
			path, err := teamPath(args)
			if err == nil {
				err = team.Init(path, harnessNames)
			}
			if err == nil {
				say("wrote %s; edit it, and start the team with belay up", path)
			}
			return err
		}),
	}
}

func downCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "down [FILE]", Short: "Stop a team",
		Long: "Stop every agent that was started from a team file, by default belay.toml, even if the file is now broken\n" +
			"or gone. A worktree is removed only if all that it holds is committed; its branch stays.",
		Example: "  belay down\n  belay down review.toml --grace 2s", Args: cobra.MaximumNArgs(1),
	}
	grace, asJSON := graceFlag(cmd), jsonFlag(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		crew, broken := loadCrew(c, args)
		if crew == nil {
			return broken
		}
		moves, err := crew.Runs(ctx)
		if err != nil || len(moves) == 0 && broken != nil {
			return cmp.Or(err, broken)
		}
		if len(moves) == 0 {
			say("no agent has been started from %s", crew.Path)
		}
		crew.Stop(ctx, moves, *grace, "")
		crew.Tidy(ctx, moves)
		return cmp.Or(crew.Withdraw(ctx, moves), reportMoves(crew, moves, *asJSON, "did not go down cleanly"))
	})
	return cmd
}

// sayMove tells of a move that has ended.
func sayMove(m *team.Move) {
	switch {
	case m.Err != nil:
		f, _ := errors.AsType[failure](m.Err)
		failure{error: fmt.Errorf("%s: %w", m.Name, m.Err), quoted: f.quoted}.report(os.Stderr)
	case m.Kept != "":
		say("%s: kept %s: %s", m.Name, m.Worktree, m.Kept)
	case m.Worktree != "":
		say("%s: removed %s; its branch stays", m.Name, m.Worktree)
	default:
		done := map[supervisor.Step]string{supervisor.Keep: "kept", supervisor.Start: "started", supervisor.Update: "updated", supervisor.Replace: "replaced", team.Stop: "down"}[m.Step]
		if len(m.Why) > 0 {
			done += " (" + scrub.Line(strings.Join(m.Why, ", "), 400) + ")"
		}
		if m.Host != "" {
			done += " on " + m.Host
		}
		say("%s: %s; generation %d is %s", m.Name, done, m.Status.Generation, describe(*m.Status))
		warnRun(*m.Status)
	}
}

// printPlan shows what would be done.
func printPlan(moves []*team.Move) error {
	w := newTable()
	for _, m := range moves {
		if m.Err != nil {
			continue
		}
		if fmt.Fprintf(w, "%s\t%s", m.Step, m.Name); len(m.Why) > 0 {
			fmt.Fprintf(w, "\t%s", scrub.Line(strings.Join(m.Why, ", "), 400))
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}

// reportMoves fails if a move did. Each has been told of by then.
func reportMoves(crew *team.Crew, moves []*team.Move, asJSON bool, outcome string) error {
	type row struct {
		*team.Move
		Error string `json:"error,omitempty"`
		Hint  string `json:"hint,omitempty"`
	}
	rows, failed := []row{}, 0
	for _, m := range moves {
		r := row{Move: m, Hint: hint.Of(m.Err)}
		if m.Err != nil {
			r.Error = m.Err.Error()
			failed++
		}
		rows = append(rows, r)
	}
	var err error
	if asJSON {
		err = printJSON(struct {
			Team   string `json:"team"`
			Agents []row  `json:"agents"`
		}{crew.Path, rows})
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d agents %s", failed, len(moves), outcome)
	}
	return err
}
