package run

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
)

// The keeper records CheckSet at the launch. After each turn it records CheckStarted, CheckOutput and Checked, or
// only Checked if the check did not start.

// ExitCheck is the exit code of `belay run` for a check that did not pass.
const ExitCheck = 120

// A TurnCheck is what belay saw when it ran the operator's check after a turn.
type TurnCheck struct {
	Command string `json:"command"`
	// ExitCode is nil if the check did not run to its end.
	ExitCode *int `json:"exit_code"`
	Passed   bool `json:"passed"`
	// Turn is the turn that it is for. It is 0 while the agent has had no work.
	Turn int `json:"turn,omitempty"`
	// Running means that it has started, and has no result yet.
	Running bool `json:"running,omitempty"`
	// Why is belay's clause on a check that did not pass, where the exit code does not explain that.
	Why string `json:"why,omitempty"`
	// CutOff means that it was stopped from outside, and so says nothing about the work.
	CutOff  bool    `json:"cut_off,omitempty"`
	Seconds float64 `json:"duration_seconds,omitempty"`
	// Output is the end of what the check printed. Only a TurnResult has it.
	Output string `json:"output,omitempty"`
	// Edited are the files that the command names and that have changed since the run began.
	Edited []string `json:"edited,omitempty"`
	// Wrote are the first of the files that the check itself changed, which no diff counts.
	Wrote []string `json:"wrote,omitempty"`
}

// Verdict is a clause such as "passed", or "failed with exit code 2".
func (c TurnCheck) Verdict() string {
	switch {
	case c.Passed:
		return "passed"
	case c.Running:
		return "is running"
	case c.Why != "":
		return c.Why
	case c.ExitCode != nil:
		return fmt.Sprint("failed with exit code ", *c.ExitCode)
	}
	return "has not run"
}

// Judge says how a turn went that is good in all else.
func (c TurnCheck) Judge() Judgement {
	switch why := "its check " + c.Verdict(); {
	case c.Passed:
		return Judgement{Outcome: Done}
	case c.CutOff:
		return Judgement{Interrupted, ByCheck, why, ExitFailure}
	default:
		return Judgement{Failed, ByCheck, why, ExitCheck}
	}
}

// judgeCheck is for a run that has a check, and is good in all else.
func (s Status) judgeCheck() Judgement {
	switch c := *s.Check; {
	case s.State != lifecycle.Ended && s.ClosingTurn():
		return Judgement{} // the check, or another attempt, is yet to come
	case c.Turn == 0 && c.ExitCode == nil && c.Why == "" && s.EndReason != lifecycle.Exited:
		return Judgement{Outcome: Done} // there has been no work to check
	default:
		return c.Judge()
	}
}

// awaitCheck makes sure that no turn passes on the check of the turn before.
func (f *Facts) awaitCheck(e TurnStarted) {
	if f.Check != nil && !e.Briefing {
		f.Check = &TurnCheck{Command: f.Check.Command, Turn: e.Turn}
	}
}

// abandonCheck is for a run that ends while its check runs, as it does if its keeper dies.
func (f *Facts) abandonCheck() {
	if c := f.Check; c != nil && c.Running {
		f.Check = &TurnCheck{Command: c.Command, Turn: c.Turn, Why: "was cut off", CutOff: true}
	}
}

// CheckSet says that the run has a check.
type CheckSet struct {
	Command  string `json:"command"`
	Attempts int    `json:"attempts"`
}

func (e CheckSet) String() string {
	return fmt.Sprintf("each turn is checked with %s (attempts: %d)", e.Command, e.Attempts)
}

func (CheckSet) kind() string { return "check_set" }

func (e CheckSet) apply(f *Facts, _ time.Time) error {
	f.Check = &TurnCheck{Command: e.Command}
	return nil
}

// CheckStarted says that the sandbox of a check stands. It has what another process needs to clear that away.
type CheckStarted struct {
	Turn   int          `json:"turn"`
	Tree   Tree         `json:"tree"`
	Limits LimitsReport `json:"limits,omitzero"`
}

func (e CheckStarted) String() string { return fmt.Sprintf("the check of turn %d started", e.Turn) }

func (CheckStarted) kind() string { return "check_started" }

func (e CheckStarted) apply(f *Facts, _ time.Time) error {
	f.Checking = &e
	if f.Check != nil {
		f.Check = &TurnCheck{Command: f.Check.Command, Turn: e.Turn, Running: true}
	}
	return nil
}

// CheckOutput is what a check printed. If Cut is set, the text is only the end of that.
type CheckOutput struct{ TurnText }

func (e CheckOutput) String() string {
	return fmt.Sprintf("the check of turn %d left a log of %d bytes", e.Turn, len(e.Text))
}

func (CheckOutput) kind() string { return "check_output" }

func (CheckOutput) apply(*Facts, time.Time) error { return nil }

// Checked is the result of a check, without its output.
type Checked struct {
	TurnCheck
	// Lingers means that the check's processes were not seen to end.
	Lingers bool `json:"lingers,omitempty"`
}

func (e Checked) String() string { return fmt.Sprintf("the check of turn %d %s", e.Turn, e.Verdict()) }

func (Checked) kind() string { return "checked" }

func (e Checked) apply(f *Facts, _ time.Time) error {
	if !e.Lingers {
		f.Checking = nil
	}
	if f.Check == nil || e.Turn >= f.Check.Turn { // the next turn may have started meanwhile
		f.Check = &e.TurnCheck
	}
	return nil
}

// TakeCheck gives a turn the result of its check, which outranks a good outcome.
func (r *TurnResult) TakeCheck(c TurnCheck) {
	r.Check = &c
	if j := c.Judge(); j.Bad() && !c.Running && r.Outcome == Done {
		r.Outcome, r.Why = j.Outcome, cmp.Or(r.Why, j.Why)
	}
}
