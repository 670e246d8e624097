package teamcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/doctor"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/app/team"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/supervisor"
)

// teamFile returns the team file that a command's arguments name.
func teamFile(args []string) string {
	if len(args) == 0 {
		return team.DefaultFile
	}
	return args[0]
}

func openTeam(c *supervisor.Client, args []string) (*team.Reconciler, error) {
	return team.Open(c, teamFile(args), sayChange)
}

// Init returns the command `belay init`.
func Init() *cobra.Command {
	return &cobra.Command{
		Use:         "init [FILE]",
		Short:       "Write a starter team file",
		Example:     "  belay init",
		Annotations: command.Traits(command.PathArgument),
		Args:        cobra.MaximumNArgs(1),
		RunE: command.Act(func(_ context.Context, args []string) error {
			path, err := team.Locate(teamFile(args))
			if err == nil {
				err = team.Init(path, doctor.KnownCLIs)
			}
			if err == nil {
				render.Say("wrote %s; edit it, and start the team with belay up", path)
			}
			return err
		}),
	}
}

// Down returns the command `belay down`.
func Down() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "down [FILE]",
		Short: "Stop a team",
		// down must stop a team whatever has become of its file.
		Annotations: command.Traits(command.ChecksOwnPath),
		Long: "Stop every agent that was started from a team file, by default belay.toml, even if the file is\n" +
			"now broken or gone. A worktree is removed only if everything in it is committed. Its branch is\n" +
			"kept.",
		Example: "  belay down\n  belay down review.toml --grace 2s",
		Args:    cobra.MaximumNArgs(1),
	}
	grace := command.GraceFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		reconciler, broken := openTeam(c, args)
		if reconciler == nil {
			return broken
		}
		changes, err := reconciler.Runs(ctx)
		if err != nil || len(changes) == 0 && broken != nil {
			return cmp.Or(err, broken)
		}
		if len(changes) == 0 {
			render.Say("no agent has been started from %s", reconciler.Path)
		}
		reconciler.Stop(ctx, changes, *grace, "")
		reconciler.RemoveWorktrees(ctx, changes)
		unshareErr := reconciler.UnshareHub(ctx, changes)
		stopErr := reportChanges(reconciler, changes, *asJSON, "did not go down cleanly")
		return cmp.Or(unshareErr, stopErr)
	})
	return cmd
}

// stepDone says, for each step, what has become of the agent.
var stepDone = map[supervisor.Step]string{
	supervisor.Keep:    "kept",
	supervisor.Start:   "started",
	supervisor.Update:  "updated",
	supervisor.Replace: "replaced",
	team.Stop:          "down",
}

// sayChange reports a change that has been made, or has failed.
func sayChange(change *team.Change) {
	switch {
	case change.Err != nil:
		f, _ := errors.AsType[exit.Error](change.Err)
		exit.Error{Err: fmt.Errorf("%s: %w", change.Name, change.Err), Quoted: f.Quoted}.Report(os.Stderr)
	case change.Kept != "":
		render.Say("%s: kept %s: %s", change.Name, change.Worktree, change.Kept)
	case change.Worktree != "":
		render.Say("%s: removed %s; its branch stays", change.Name, change.Worktree)
	default:
		done := stepDone[change.Step]
		if len(change.Why) > 0 {
			done += " (" + scrub.Line(strings.Join(change.Why, ", "), 400) + ")"
		}
		if change.Host != "" {
			done += " on " + change.Host
		}
		render.Say("%s: %s; generation %d is %s", change.Name, done, change.Status.Generation, feed.Describe(*change.Status))
		render.WarnRun(*change.Status)
	}
}

// printPlan shows what would be done.
func printPlan(changes []*team.Change) error {
	w := render.NewTable()
	for _, change := range changes {
		if change.Err != nil {
			continue
		}
		fmt.Fprintf(w, "%s\t%s", change.Step, change.Name)
		if len(change.Why) > 0 {
			fmt.Fprintf(w, "\t%s", scrub.Line(strings.Join(change.Why, ", "), 400))
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}

// reportChanges prints the changes if asJSON is set, and fails if any change did. Each was already reported as text.
func reportChanges(reconciler *team.Reconciler, changes []*team.Change, asJSON bool, outcome string) error {
	type row struct {
		*team.Change
		Error string `json:"error,omitempty"`
		Hint  string `json:"hint,omitempty"`
	}
	rows := []row{}
	failed := 0
	for _, change := range changes {
		r := row{Change: change, Hint: hint.Of(change.Err)}
		if change.Err != nil {
			r.Error = change.Err.Error()
			failed++
		}
		rows = append(rows, r)
	}
	var err error
	if asJSON {
		err = render.JSON(struct {
			Team   string `json:"team"`
			Agents []row  `json:"agents"`
		}{reconciler.Path, rows})
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d agents %s", failed, len(changes), outcome)
	}
	return err
}
