package agentcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/supervisor"
)

const dayAndMinute = "2006-01-02 15:04"

// Discard returns the command `belay discard`.
func Discard() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard (NAME... | --list)",
		Short: "Throw away the work of agents that have clones",
		Long: "Stop each agent or take it out of the queue, say what goes with it, delete its branch and free\n" +
			"its name. For 7 days, --restore brings it back with its clone and its branch. If one agent cannot\n" +
			"be discarded, the others still are, and the exit code is 1.",
		Example:           "  belay discard cart\n  belay discard --dry-run cart tax\n  belay discard --restore cart",
		ValidArgsFunction: completeMoreAgents,
	}
	f, asJSON := cmd.Flags(), command.JSONFlag(cmd)
	var p supervisor.DiscardParams
	f.BoolVar(&p.DryRun, "dry-run", false, "only say what would be lost")
	f.BoolVar(&p.KeepBranch, "keep-branch", false, "leave the agent's branch in your repository")
	list := f.Bool("list", false, "list the agents that can be restored")
	restore := f.Bool("restore", false, "bring discarded agents back")
	purge := f.Bool("purge", false, "delete for good the agents that were discarded under these names")
	cmd.Args = func(_ *cobra.Command, names []string) error {
		modes := []bool{*list, *restore, *purge, p.DryRun || p.KeepBranch}
		switch {
		case len(slices.DeleteFunc(modes, func(given bool) bool { return !given })) > 1:
			return errors.New("--list, --restore and --purge each take no other flag but --json")
		case *list == (len(names) > 0) || slices.Contains(names, ""):
			return errors.New("discard takes the names of agents, or --list")
		}
		return nil
	}
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, names []string) error {
		switch {
		case *list:
			return listDiscarded(ctx, c, *asJSON)
		case *restore:
			return eachName(names, *asJSON, sayRestored, func(name string) (supervisor.Status, error) {
				return c.Restore(ctx, name)
			})
		case *purge:
			say := func(d supervisor.Discarded) { fmt.Printf("%s: deleted for good\n", d.Name) }
			return eachName(names, *asJSON, say, func(name string) (supervisor.Discarded, error) {
				gone, err := c.Purge(ctx, name)
				if err != nil {
					return supervisor.Discarded{}, err
				}
				return gone[len(gone)-1], nil
			})
		}
		return eachName(names, *asJSON, sayDiscarded, func(name string) (supervisor.Discarded, error) {
			p.Name = name
			return c.Discard(ctx, p)
		})
	})
	return cmd
}

// eachName goes on after a failure, and prints what succeeded.
func eachName[T any](names []string, asJSON bool, say func(T), act func(name string) (T, error)) error {
	done := []T{}
	var targets []supervisor.Target
	for _, name := range names {
		if t := (supervisor.Target{Name: name}); !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	result := removeEach(targets, func(t supervisor.Target) error {
		one, err := act(t.Name)
		if err != nil {
			return err
		}
		if done = append(done, one); !asJSON {
			say(one)
		}
		return nil
	})
	if asJSON {
		if err := render.JSON(done); err != nil {
			return exit.WithCode(err, exit.CodeFailure)
		}
	}
	return result
}

func sayRestored(st supervisor.Status) {
	fmt.Printf("%s: restored\n", st.Name)
	render.Indented("  ", strings.Join(render.WorkLines(st.Work), "\n"))
}

func sayDiscarded(d supervisor.Discarded) {
	done := "discarded"
	switch {
	case d.DryRun && d.Stopped:
		done = "would be stopped and discarded, with all that it does until then"
	case d.DryRun:
		done = "would be discarded"
	case d.Stopped:
		done = "stopped and discarded"
	}
	fmt.Printf("%s: %s\n", d.Name, done)
	lines := d.Lines()
	if !d.Until.IsZero() {
		lines = append(lines, fmt.Sprintf("to get it back, until %s: belay discard --restore %s",
			d.Until.Local().Format(dayAndMinute), d.Name))
	}
	render.Indented("  ", strings.Join(lines, "\n"))
}

func listDiscarded(ctx context.Context, c *supervisor.Client, asJSON bool) error {
	all, err := c.Discarded(ctx)
	switch {
	case err != nil:
		return err
	case asJSON:
		return render.JSON(all)
	case len(all) == 0:
		render.Say("no discarded agent is kept")
		return nil
	}
	w := render.NewTable()
	fmt.Fprintln(w, "NAME\tKEPT UNTIL\tREPOSITORY\tWORK")
	for _, d := range all {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", d.Name, d.Until.Local().Format(dayAndMinute), scrub.Line(d.Repo, 200),
			d.Loss())
	}
	return w.Flush()
}
