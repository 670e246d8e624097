package observe

import (
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/term/escape"
)

const (
	// settleTime is how long output must rest to count as settled.
	settleTime = 250 * time.Millisecond
	// A generic agent has booted once it is quiet and asleep, or else after genericBoot.
	genericBoot = 3 * time.Second
	// A known harness whose screen matches no rule has booted, in the state unknown,
	// once its output has rested for unknownBoot, or else after longestBoot.
	unknownBoot = 4 * time.Second
	longestBoot = time.Minute
	// reactionTime is how long an agent that took a prompt may go on looking idle.
	reactionTime = time.Second
)

// View is what is known of an agent at one moment.
type View struct {
	State  lifecycle.State
	Detail string
	// DialogComing means that the harness has reported a dialog that is not yet on the screen.
	DialogComing bool
	Screen       adapters.Screen
	// LastOutput and LastKey are when the agent last wrote, and a person last typed.
	LastOutput, LastKey time.Time
	// Written counts the bytes of output.
	Written int64
	// Typed is what was typed and not entered.
	Typed escape.Draft
	// Acks counts the prompts that the harness has reported, and Ack is the latest.
	Acks int
	Ack  string
}

// assessor turns evidence into a state. Its answers depend only on its fields and on the time that it is given.
type assessor struct {
	harness *harness.Harness
	generic bool
	// acks means that the harness reports each prompt.
	acks bool
	// noScreen means that belay cannot see the agent wait for input.
	noScreen bool
	// window is how long a working agent may be silent and still count as present.
	window time.Duration
	// stallLimit is how long the policy lets it be silent before its run is ended, or zero for no limit.
	stallLimit time.Duration

	view               View
	evidence           harness.Evidence
	launched, lastLife time.Time
	// submitted is when the agent took a prompt that it has not yet been seen to work on.
	submitted time.Time
	suspended bool
	// calls counts the agent's calls to the hub that are in progress, each of which shows life.
	calls int
	// asleep means that init found no process of the tree running, while the agent was booting.
	asleep bool
	turn   turnEvidence
	dialog dialog

	reading  harness.Reading
	observed run.Observed
	// next is when the state may change with no new evidence.
	next time.Time
}

func newAssessor(h *harness.Harness, p profile.Profile, caps driver.Capabilities) assessor {
	a := assessor{
		harness:  h,
		generic:  p.Generic,
		acks:     p.Input.Acks,
		noScreen: !caps.Screen,
		window:   lifecycle.StallWindow,
		view:     View{State: lifecycle.Starting},
		turn:     newTurnEvidence(p.Input),
	}
	if a.noScreen {
		a.window = lifecycle.CallerDeadline
	}
	return a
}

// news is what an assessment found that others must be told.
type news struct {
	// state means that observed has changed in a way that belongs in the trace.
	state bool
	// stall means that the agent has been silent for too long, or may have stopped being stalled.
	stall bool
}

// assess brings observed and next up to date with the evidence.
func (a *assessor) assess(now time.Time) news {
	a.next = now.Add(time.Hour)
	if a.launched.IsZero() || a.view.State == lifecycle.Stopping {
		return news{}
	}
	if a.view.State.Waiting() || a.calls > 0 && !a.suspended {
		a.lastLife = now // silence counts only from when waiting ends
	}
	e := a.activity(now)
	v := a.vitals(now)
	v.Waiting = e.State.Waiting() && !a.noScreen
	if !v.Waiting || v.Suspended {
		a.assessAgainAt(now, a.lastLife.Add(a.window))
		a.assessAgainAt(now, a.lastLife.Add(a.stallLimit))
	}
	switch {
	case v.Suspended:
		e = run.Observed{State: lifecycle.Stalled, Detail: "suspended", Source: "process"}
	case v.Overdue(a.window):
		e = run.Observed{State: lifecycle.Stalled, Detail: "silent", Source: "presence"}
	case a.view.State == lifecycle.Starting && !a.booted(now):
		return news{}
	}
	return a.enter(e, v)
}

// activity returns what the agent is doing, if it has booted and is not stalled.
func (a *assessor) activity(now time.Time) run.Observed {
	a.evidence.Now = now
	a.evidence.Settled = a.passed(now, a.view.LastOutput, settleTime)
	a.reading = a.harness.Classify(a.evidence)
	r := a.reading
	if r.Recheck > 0 {
		a.assessAgainAt(now, now.Add(r.Recheck))
	}
	e := run.Observed{State: r.State, Detail: r.Detail, Inferred: r.Inferred, Source: r.Source, Rule: r.Rule}
	a.view.DialogComing = a.dialogComing(now)
	if a.view.DialogComing {
		e = run.Observed{State: lifecycle.Working, Source: e.Source, Rule: e.Rule}
	}
	if e.State != lifecycle.Idle {
		a.submitted = time.Time{}
	} else if !a.passed(now, a.submitted, reactionTime) {
		e = run.Observed{State: lifecycle.Working, Source: "delivery"}
	}
	if e.Inferred {
		e = a.quietState()
	}
	e.Loading = a.loading(e)
	if e.State == lifecycle.Idle {
		e.Interrupted = a.endTurn(now)
	} else if a.turn.probing {
		a.probeLater(now)
	}
	if a.noScreen && e.Inferred {
		return run.Observed{State: lifecycle.Unknown, Source: "none"}
	}
	return e
}

func (a *assessor) assessAgainAt(now, due time.Time) {
	if due.After(now) && due.Before(a.next) {
		a.next = due
	}
}

// passed reports whether d has passed since then. If not, it asks for another assessment when it has.
func (a *assessor) passed(now, then time.Time, d time.Duration) bool {
	due := then.Add(d)
	a.assessAgainAt(now, due)
	return !due.After(now)
}

func (a *assessor) booted(now time.Time) bool {
	switch {
	case a.reading.State == lifecycle.Blocked:
		return !a.view.DialogComing
	case a.generic && (a.reading.Source == "settle" || a.reading.Source == "none"):
		a.assessAgainAt(now, now.Add(settleTime))
		return a.asleep && a.evidence.Settled || a.passed(now, a.launched, genericBoot)
	case a.reading.State != lifecycle.Unknown:
		return true
	}
	shown := a.noScreen || len(a.view.Screen.Lines) > 0
	return shown && a.passed(now, a.view.LastOutput, unknownBoot) || a.passed(now, a.launched, longestBoot)
}

// enter makes e the present state.
func (a *assessor) enter(e run.Observed, v lifecycle.Vitals) news {
	was := a.observed
	a.observed = e
	same := e.State == was.State && e.Detail == was.Detail && e.Inferred == was.Inferred && e.Loading == was.Loading
	n := news{
		state: !same || e.Interrupted && !was.Interrupted,
		stall: e.State == lifecycle.Stalled && v.Overdue(a.window) || was.State == lifecycle.Stalled,
	}
	if !n.state {
		return n
	}
	a.view.State, a.view.Detail = e.State, e.Detail
	if e.Source == "process" && e.Rule == promptMissing {
		a.view.State = lifecycle.Idle // it reads, and may never show a prompt again, so it can be given one
	}
	return n
}

func (a *assessor) vitals(now time.Time) lifecycle.Vitals {
	v := lifecycle.Vitals{
		Suspended: a.suspended,
		Waiting:   a.view.State.Waiting() && !a.noScreen,
		Silent:    now.Sub(a.lastLife),
	}
	if a.calls > 0 && !a.suspended {
		v.Silent = 0
	}
	return v
}

// overStallLimit reports whether the run must be ended because the agent has shown no life.
func (a *assessor) overStallLimit(now time.Time) bool {
	return a.stallLimit > 0 && a.vitals(now).Overdue(a.stallLimit) && a.view.State != lifecycle.Stopping
}
