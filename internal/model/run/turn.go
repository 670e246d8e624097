package run

import "github.com/belay/belay/internal/model/lifecycle"

// A Turn runs from a prompt to the agent's answer. It is worked out from a trace's deliveries and states.
type Turn struct {
	// PromptID identifies the prompt. It is empty if the harness began to work on a prompt that belay did not
	// type.
	PromptID string `json:"prompt_id,omitempty"`
	// Acknowledged means that the harness reported the prompt, and so will report the end of the turn.
	Acknowledged bool `json:"acknowledged,omitempty"`
	// Outcome is Done, Failed or Interrupted, or empty while the turn is under way.
	Outcome Outcome `json:"outcome,omitempty"`
	// Detail is the kind of error of a turn that failed.
	Detail string `json:"detail,omitempty"`
}

// UnderWay reports whether there is a turn that has not been seen to end.
func (t *Turn) UnderWay() bool { return t != nil && t.Outcome == "" }

// beginTurn starts the turn of a prompt that was delivered.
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
	case e.State == lifecycle.Working && e.fromHarness() && !e.Loading && !f.Turn.UnderWay():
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

// fromHarness reports whether the harness showed the state. Output that merely moves begins no turn.
func (e Observed) fromHarness() bool {
	switch e.Source {
	case "osc7501", "hook", "title", "screen":
		return true
	}
	return false
}
