package run

import "github.com/belay/belay/internal/model/lifecycle"

// A Turn runs from a prompt to the agent's answer.
type Turn struct {
	// Number counts from 1. It is 0 in a run whose keeper recorded no turns.
	Number int `json:"number,omitempty"`
	// PromptID identifies the prompt. It is empty if the harness began to work on a prompt that belay did not
	// type.
	PromptID string `json:"prompt_id,omitempty"`
	// Briefing means that the prompt was only belay's own briefing.
	Briefing bool `json:"briefing,omitempty"`
	// Acknowledged means that the harness reported the prompt, and so will report the end of the turn.
	Acknowledged bool `json:"acknowledged,omitempty"`
	// Outcome is Done, Failed, Interrupted or Unknown, or empty while the turn is under way.
	Outcome Outcome `json:"outcome,omitempty"`
	// Detail is the kind of error of a turn that failed.
	Detail string `json:"detail,omitempty"`
}

// UnderWay reports whether there is a turn that has not been seen to end.
func (t *Turn) UnderWay() bool { return t != nil && t.Outcome == "" }

// Latest returns the turn's number, or 0 if there is no turn or it has no number.
func (t *Turn) Latest() int {
	if t == nil {
		return 0
	}
	return t.Number
}

// HasFinished reports whether the result of a turn and of its further attempts is complete, and the agent shows it.
func (s Status) HasFinished(turn int) bool {
	// A turn can be over before its prompt has a verdict, and the agent then shows as working for a moment.
	shown := s.State != lifecycle.Working || s.Turn.Latest() > s.TurnsFinished
	return s.TurnsFinished >= turn && shown
}

// ClosingTurn reports whether the latest turn has ended, and the steps after it or a further attempt are yet to come.
func (s Status) ClosingTurn() bool { return s.Turn.Latest() > s.TurnsFinished && !s.Turn.UnderWay() }

// Why is belay's clause on a turn that did not end well.
func (e TurnEnded) Why() string {
	switch e.Outcome {
	case Failed:
		return failedTurn(e.Detail).Why
	case Unknown:
		return "the next prompt came before its end was seen"
	}
	return ""
}

// acknowledge notes that the harness has reported the prompt of the latest turn.
func (f *Facts) acknowledge(r Result) {
	if r.Verdict == Acknowledged && f.Turn != nil && f.Turn.PromptID == r.ID {
		turn := *f.Turn
		turn.Acknowledged = true
		f.Turn = &turn
	}
}

// beginTurn and followTurn work out the latest turn of a run whose keeper recorded none, for Judge.
func (f *Facts) beginTurn(r Result) {
	f.Turn = &Turn{PromptID: r.ID, Acknowledged: r.Verdict == Acknowledged}
	if f.State == lifecycle.Idle { // the turn ended before the delivery was recorded
		f.followTurn(f.State, Observed{State: f.State, Detail: f.Detail})
	}
}

// followTurn updates the turn after a change of state. It makes a new Turn, because copies of Facts share the
// old one.
func (f *Facts) followTurn(was lifecycle.State, e Observed) {
	var turn Turn
	if f.Turn != nil {
		turn = *f.Turn
	}
	switch {
	case e.StartsTurn() && !f.Turn.UnderWay():
		turn = Turn{}
	case e.State != lifecycle.Idle:
		return
	case e.Detail != "":
		turn.Outcome, turn.Detail = Failed, e.Detail
	case e.Interrupted && f.Turn.UnderWay():
		turn.Outcome = Interrupted
	case e.Interrupted && turn.Outcome == Done && was == lifecycle.Idle: // the screen has told only now
		turn.Outcome = Interrupted
	case f.Turn.UnderWay():
		turn.Outcome = Done
	default:
		return
	}
	f.Turn = &turn
}

// StartsTurn reports whether the harness has shown that it works on a prompt. Output that merely moves starts no turn.
func (e Observed) StartsTurn() bool {
	switch e.Source {
	case "osc7501", "hook", "title", "screen":
		return e.State == lifecycle.Working && !e.Loading
	}
	return false
}
