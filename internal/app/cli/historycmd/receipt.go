package historycmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/supervisor"
)

func generationFlag(cmd *cobra.Command) *int {
	return cmd.Flags().Int("generation", 0, "the run number (default: the latest)")
}

// pickRun checks that an agent has a run with this number, and returns the number. Zero means the latest run.
func pickRun(ctx context.Context, c *supervisor.Client, name string, generation int) (int, error) {
	o, err := c.Status(ctx, supervisor.Target{Name: name})
	switch {
	case err != nil:
		return 0, err
	case name == "":
		return 0, exit.Usagef("an agent's name cannot be empty")
	case generation == 0:
		return o.Agents[0].Generation, api.CheckHasRun(o.Agents[0])
	case generation < 0 || generation > o.Agents[0].Generation:
		return 0, fmt.Errorf("%s has no generation %d: its latest is %d", name, generation, o.Agents[0].Generation)
	}
	return generation, nil
}

// Receipt returns the command `belay receipt`.
func Receipt() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "receipt NAME",
		Short: "Show what a run was allowed to do, what it did and how it ended",
		Long: "Summarize a run's signed receipts. With --json, print its boot receipt, and once the run has\n" +
			"ended, its closing receipt under \"closing\". A run on the plain terminal back end has only a\n" +
			"closing receipt.",
		Example:           "  belay receipt dev\n  belay receipt dev --json\n  belay receipt dev --generation 1 --closing",
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	asJSON := command.JSONFlag(cmd)
	generation := generationFlag(cmd)
	closing := cmd.Flags().Bool("closing", false, "print only the closing receipt, as JSON")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		n, err := pickRun(ctx, c, args[0], *generation)
		if err != nil {
			return err
		}
		runs, err := c.Evidence(ctx, supervisor.RunQuery{Names: args, Generation: n})
		if err != nil {
			return err
		}
		if len(runs) == 0 {
			return fmt.Errorf("generation %d of %s is no longer kept", n, args[0])
		}
		switch e := runs[0]; {
		case !*asJSON && !*closing:
			printReceipt(e)
		case e.Boot != nil && !*closing:
			err = render.JSON(struct {
				*evidence.Boot
				Closing *evidence.Closing `json:"closing,omitempty"`
			}{e.Boot, e.Closing})
		case e.Closing != nil:
			err = render.JSON(e.Closing)
		case e.Fault == nil:
			err = hint.With(fmt.Errorf("%s has no such receipt yet: it is %s", args[0], e.Status.State),
				"a run in a pane gets one when it starts, and every run when it ends")
		}
		if fault := runs[0].Fault; fault != nil {
			return errors.Join(err, fault)
		}
		return err
	})
	return cmd
}

func printReceipt(e supervisor.Evidence) {
	const indent, width = 13, 80
	line := func(label, text string) {
		fmt.Printf("%-*s%s\n", indent, label,
			strings.ReplaceAll(ansi.Wrap(text, width-indent, ""), "\n", "\n"+strings.Repeat(" ", indent)))
	}
	fmt.Printf("%s, run %d\n", e.Status.Name, e.Status.Generation)
	for _, text := range e.Problems {
		line("PROBLEM", text)
	}
	for _, fact := range e.Facts() {
		line(fact.Label, fact.Text)
	}
	for _, text := range e.Notes {
		line("Note", text)
	}
	label := "Tool files"
	for _, text := range e.Status.ToolFiles.Lines() {
		fmt.Printf("%-*s%s\n", indent, label, scrub.Text(text))
		label = ""
	}
}
