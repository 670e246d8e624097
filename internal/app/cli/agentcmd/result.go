package agentcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// Result returns the command `belay result`.
func Result() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "result NAME",
		Short: "Show what an agent was asked, and what it answered, changed and spent",
		Long: "Show an agent's latest turn: its outcome, the prompt, the whole answer, the files that changed, the\n" +
			"check and the cost. The exit code is 0 whatever the outcome, but --answer fails if there is no answer.",
		Example:           "  belay result dev\n  belay result dev --answer > review.md\n  belay result dev --turn 1 --json",
		Annotations:       command.Traits(command.RemoteClient),
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	turn := cmd.Flags().Int("turn", 0, "show this turn, counted from 1 in each run or clone (default: the latest)")
	generation := cmd.Flags().Int("generation", 0, "read this run of the agent (default: the latest)")
	form := addResultFlags(cmd, "print only the answer, as the agent wrote it", "print JSON")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if cmd.Flags().Changed("turn") && *turn < 1 {
			return exit.Usagef("--turn counts from 1")
		}
		r, err := c.TurnResult(ctx, supervisor.Target{Name: args[0], Generation: *generation}, *turn)
		if err != nil {
			return err
		}
		markRead(ctx, c, r)
		switch {
		case form.answer && r.Answer == nil:
			return noAnswerError(r)
		case form.wanted():
			return form.print(r)
		}
		render.Turn(r)
		return nil
	})
	return cmd
}

// markRead does nothing for an earlier run, or under an older supervisor.
func markRead(ctx context.Context, c *supervisor.Client, r supervisor.TurnResult) {
	if r.Closed {
		_ = c.MarkRead(ctx, supervisor.Target{Name: r.Name, Generation: r.Generation}, r.Turn)
	}
}

// resultFlags are --answer and --json, for a command that can print a turn.
type resultFlags struct{ answer, json bool }

func addResultFlags(cmd *cobra.Command, answerHelp, jsonHelp string) *resultFlags {
	f := &resultFlags{}
	cmd.Flags().BoolVar(&f.answer, "answer", false, answerHelp)
	cmd.Flags().BoolVar(&f.json, "json", false, jsonHelp)
	cmd.MarkFlagsMutuallyExclusive("answer", "json")
	return f
}

func (f resultFlags) wanted() bool { return f.answer || f.json }

// print prints the result as JSON, or else its answer.
func (f resultFlags) print(r supervisor.TurnResult) error {
	if f.json {
		return exit.WithCode(render.JSON(r), exit.CodeFailure)
	}
	if r.Answer == nil && r.Outcome == run.Done {
		render.Say("belay: %v", noAnswerError(r))
	}
	return exit.WithCode(render.Answer(r), exit.CodeFailure)
}

func noAnswerError(r supervisor.TurnResult) error {
	why := cmp.Or(r.Why, "it reported none")
	switch {
	case r.Turn == 0:
		why = "no turn is on record"
	case r.Outcome == run.Unknown && !r.Closed:
		why = fmt.Sprintf("turn %d is under way", r.Turn)
	}
	return hint.With(errors.New(r.Name+" has no answer: "+why), "belay read %s shows its screen", r.Name)
}

// turnError returns the error for a turn that did not go well. st is the run's status after it, if that is known.
func turnError(r supervisor.TurnResult, st supervisor.Status) error {
	checkFailed := r.Check != nil && !r.Check.Passed
	switch {
	case r.Outcome == run.Done && !checkFailed:
		return nil
	case st.Judge().Bad():
		return exit.OfRun(st)
	case r.Turn == 0: // the keeper of an earlier belay has shown only that it is idle
		return nil
	}
	return fmt.Errorf("%s: the outcome of turn %d is %s: %s", r.Name, r.Turn, r.Outcome, cmp.Or(r.Why, "see belay result"))
}
