package historycmd

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/pager"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/supervisor"
)

// pipeWidth is the width of --stat where there is no terminal.
const pipeWidth = 80

// Diff returns the command `belay diff`.
func Diff() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff NAME",
		Short: "Show what an agent changed in its files, committed or not",
		Long: "Compare the agent's files at the start of its run with those at the end, or with those of now if\n" +
			"it still runs. What was already modified at the start is not shown. At a terminal, diff uses your\n" +
			"pager and colour as git does. Into a pipe or a file it writes the exact patch, binary files\n" +
			"included, which git apply takes. What the patch lacks is said on stderr.",
		Example: "  belay diff dev\n  belay diff dev --stat\n  belay diff dev --turn 2\n" +
			"  belay diff dev | git -C ../other apply",
		Annotations:       command.Traits(command.RemoteClient),
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	asJSON := command.JSONFlag(cmd)
	generation := generationFlag(cmd)
	stat := cmd.Flags().Bool("stat", false, "list the files, and count their changed lines")
	turn := cmd.Flags().Int("turn", 0, "show only what turn `N` changed, counting from 1")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if cmd.Flags().Changed("turn") && *turn < 1 {
			return exit.Usagef("--turn counts from 1")
		}
		n, err := pickRun(ctx, c, args[0], *generation)
		if err != nil {
			return err
		}
		atTerminal := term.IsTerminal(int(os.Stdout.Fd()))
		options := supervisor.DiffOptions{Turn: *turn, NoPatch: *stat || *asJSON}
		if atTerminal && !options.NoPatch {
			options.TextOnly, options.Redacted = true, true
		}
		d, err := c.Diff(ctx, supervisor.Target{Name: args[0], Generation: n}, options)
		if err != nil {
			return err
		}
		_ = c.MarkRead(ctx, supervisor.Target{Name: args[0], Generation: n}, *turn) // it fails for an earlier run
		if *asJSON {
			return render.JSON(d.Changes)
		}
		err = printDiff(d, *stat, atTerminal)
		for _, note := range d.Notes {
			render.Say("%s", scrub.Text(note))
		}
		if atTerminal && len(d.Files) == 0 {
			render.Say("no files changed")
		}
		return err
	})
	return cmd
}

func printDiff(d supervisor.Diff, stat, atTerminal bool) error {
	switch {
	case len(d.Files) == 0:
		return nil
	case !atTerminal && stat:
		return render.Palette(false).Stat(os.Stdout, d.Changes, pipeWidth)
	case !atTerminal:
		_, err := os.Stdout.Write(d.Patch)
		return err
	}
	p := pager.Find()
	palette := render.Palette(p.Colour)
	return p.Show(func(w io.Writer) error {
		if !stat {
			return palette.Patch(w, d.Patch)
		}
		width, _, err := term.GetSize(int(os.Stdout.Fd()))
		if err != nil || width == 0 {
			width = pipeWidth
		}
		return palette.Stat(w, d.Changes, width)
	})
}
