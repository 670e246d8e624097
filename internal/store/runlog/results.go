package runlog

import (
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

// Results returns the result of each turn of a run, oldest first. There is always at least one: a run that has had no
// turn, or that an earlier belay recorded, has one with the number 0. If the trace is damaged, it returns the results
// up to the damage, and an error.
func Results(r statedir.Run) ([]run.TurnResult, error) {
	var fold ResultFold
	facts, err := Replay(r, func(record trace.Record, e run.Event, _ *run.Facts) { fold.Add(e, record.Time) })
	return fold.Results(facts), err
}

// A ResultFold adds up a trace's events to the results of its turns. The zero value is ready for the first event.
type ResultFold struct {
	turns    []*foldedTurn
	spending turnSpending
	checks   turnChecks
}

type foldedTurn struct {
	run.TurnResult
	// ownOutcome means that the turn was closed while its run went on, so that the run's end does not bear on it.
	ownOutcome bool
}

// Add takes the next event, as run.Decode returns it.
func (f *ResultFold) Add(event run.Event, at time.Time) {
	f.spending.add(event)
	f.checks.add(event)
	switch e := event.(type) {
	case *run.TurnStarted:
		t := f.turn(e.Turn)
		t.StartedAt, t.Briefing, t.Attempt = at, e.Briefing, e.Attempt
		t.PromptID = e.PromptID
		if e.Attempt > 1 {
			f.turn(e.Turn - 1).Retried = true
		}
	case *run.TurnPrompt:
		t := f.turn(e.Turn)
		if t.Prompt != nil {
			e.Text = *t.Prompt + "\n\n" + e.Text
		}
		t.Prompt = &e.Text
	case *run.TurnAnswer:
		t := f.turn(e.Turn)
		t.Answer, t.AnswerInferred, t.AnswerCut = &e.Text, e.Inferred, e.Cut
	case *run.TurnEnded:
		t := f.turn(e.Turn)
		t.Outcome, t.Why = e.Outcome, e.Why()
		if t.EndedAt.IsZero() {
			t.EndedAt = at
		}
	case *run.FilesChanged:
		f.turn(e.Turn).Changes = e.Changes
	case *run.WorkBrought:
		f.turn(0).Work = nil // work from between turns, such as after an undo, is older than this
		f.turn(e.Turn).Work = &e.Work
	case *run.TurnClosed:
		t := f.turn(e.Turn)
		t.Closed, t.ownOutcome = true, !e.WithRun
	}
}

// turn returns the turn with a number, and adds it if it is new.
func (f *ResultFold) turn(number int) *foldedTurn {
	for i := len(f.turns) - 1; i >= 0; i-- {
		if f.turns[i].Turn == number {
			return f.turns[i]
		}
	}
	t := &foldedTurn{TurnResult: run.TurnResult{Turn: number, Outcome: run.Unknown}}
	f.turns = append(f.turns, t)
	return t
}

// Results is as the function of that name. facts are what the same events add up to.
func (f *ResultFold) Results(facts run.Facts) []run.TurnResult {
	var results []run.TurnResult
	lastHasOwnOutcome := false
	for _, t := range f.turns {
		if !t.StartedAt.IsZero() { // a step may have recorded something for a prompt that did not go in
			results = append(results, t.TurnResult)
			lastHasOwnOutcome = t.ownOutcome
		}
	}
	if results == nil {
		results = []run.TurnResult{{Outcome: run.Unknown, StartedAt: facts.StartedAt, Changes: f.turn(0).Changes}}
	}
	for i := range results {
		results[i].Name, results[i].Generation = facts.Name, facts.Generation
		f.spending.fill(&results[i], facts)
		f.checks.fill(&results[i], facts)
	}
	if atEnd := f.turn(0).Work; atEnd != nil {
		results[len(results)-1].Work = atEnd
	}
	if !lastHasOwnOutcome {
		results[len(results)-1].TakeOutcome(facts.Status)
	}
	return results
}
