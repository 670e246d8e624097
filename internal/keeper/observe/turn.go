package observe

import (
	"bytes"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/model/keys"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/internal/model/run"
)

// This file has the rules for whether a turn has ended, and whether it was interrupted.

const (
	// slowestProbe is the longest pause between two probes of a program that works silently.
	slowestProbe = 2 * time.Second
	// interruptWindow is how soon after an interrupt key a turn must end to count as interrupted by it.
	interruptWindow = 10 * time.Second
	// promptMissing is the rule for a generic program that reads its terminal, but has not shown its prompt again.
	promptMissing = "no prompt"
)

// InputWait is what the kernel shows of how a program waits for input.
type InputWait int

const (
	// NotReading is a program that would leave input unread now.
	NotReading InputWait = iota
	// AlsoReading is a program that would read input now, but may be at work as well.
	AlsoReading
	// OnlyReading is a program that can do nothing until input comes.
	OnlyReading
)

// turnEvidence is what is known of the turn under way.
type turnEvidence struct {
	// probing is set from when a generic program takes a prompt until it is seen to be back for the next.
	probing bool
	// wait is the answer of the latest probe, which began at probedAt.
	wait     InputWait
	probedAt time.Time
	// prompt is what the program showed in front of the cursor before the prompt was typed.
	prompt string

	interruptKeys [][]byte
	// interruptedAt is when one of those keys was pressed during the turn.
	interruptedAt time.Time
}

func newTurnEvidence(input profile.Input) turnEvidence {
	t := turnEvidence{interruptKeys: [][]byte{{'\x03'}}}
	for _, name := range input.Interrupt {
		key, err := keys.Encode(name, false)
		if err == nil {
			t.interruptKeys = append(t.interruptKeys, []byte(key))
		}
	}
	return t
}

// pressed takes keys on their way to the agent.
func (a *assessor) pressed(now time.Time, input []byte) {
	a.view.LastKey = now
	if a.observed.State == lifecycle.Idle {
		return
	}
	for _, key := range a.turn.interruptKeys {
		if bytes.Equal(input, key) {
			a.turn.interruptedAt = now
		}
	}
}

// tookPrompt starts a turn.
func (a *assessor) tookPrompt(now time.Time) {
	a.submitted = now
	if a.generic && !a.noScreen {
		a.turn.probing = true
		a.turn.probedAt = time.Time{}
	}
}

// probed takes the answer of a probe, unless the probe began before the turn did.
func (a *assessor) probed(began time.Time, answer InputWait) {
	if began.After(a.submitted) {
		a.turn.wait = answer
		a.turn.probedAt = began
	}
}

// quietState is the state of a generic program that has gone quiet. After a prompt,
// silence is no proof: the program is idle only when it is back for more input.
func (a *assessor) quietState() run.Observed {
	switch t := a.turn; {
	case !t.probing:
	case t.wait == NotReading || !t.probedAt.After(a.view.LastOutput):
		return run.Observed{State: lifecycle.Working, Source: "process", Rule: "not reading"}
	case t.wait == AlsoReading && !harness.ShowsPrompt(a.view.Screen, t.prompt):
		return run.Observed{State: lifecycle.Unknown, Source: "process", Rule: promptMissing}
	}
	return run.Observed{State: lifecycle.Idle, Inferred: true, Source: "settle", Rule: "quiet"}
}

// probeLater asks for another assessment, less often as the silence goes on.
func (a *assessor) probeLater(now time.Time) {
	silence := now.Sub(a.view.LastOutput)
	a.assessAgainAt(now, now.Add(min(max(silence/4, settleTime), slowestProbe)))
}

// loading reports whether the only sign of work is the spinner that a harness shows in its title as it starts.
// That is so if the harness has reported no prompt, and nobody has typed one.
func (a *assessor) loading(e run.Observed) bool {
	unprompted := a.acks && a.view.Acks == 0 && a.view.LastKey.IsZero()
	return unprompted && e.State == lifecycle.Working && e.Source == "title"
}

// endTurn is called when the agent is idle, and reports whether its turn was interrupted.
func (a *assessor) endTurn(now time.Time) (interrupted bool) {
	// A key that only closed a menu interrupts nothing, and the harness then reports the turn as done.
	byKey := now.Sub(a.turn.interruptedAt) < interruptWindow && a.evidence.Report.State != "done"
	a.turn.probing = false
	a.turn.interruptedAt = time.Time{}
	return byKey || a.reading.Interrupted
}

// lastState returns what the agent was doing when its run began to end, and whether that differs from observed.
// It differs if a turn has only just finished, since that still shows as work. underWay is what the trace says.
func (a *assessor) lastState(now time.Time, underWay bool) (last run.Observed, differs bool) {
	idle, finished := a.finishedTurn(underWay)
	if !finished || a.observed.State == lifecycle.Idle || a.observed.State == lifecycle.Stalled {
		return a.observed, false
	}
	idle.Interrupted = a.endTurn(now)
	return idle, true
}

// finishedTurn returns the idle state that follows a turn, if there is proof that the turn is over.
func (a *assessor) finishedTurn(underWay bool) (idle run.Observed, finished bool) {
	hook, r := a.evidence.Hook, a.reading
	switch {
	case a.turn.probing && r.Source == "settle":
		idle = a.quietState()
		return idle, idle.State == lifecycle.Idle
	case a.view.Acks == 0 || hook.State != lifecycle.Idle || !underWay:
		return idle, false
	case r.State == lifecycle.Idle:
		return run.Observed{State: lifecycle.Idle, Detail: r.Detail, Source: r.Source, Rule: r.Rule}, true
	}
	// With no screen, or one that the agent has left, the hook is the only evidence.
	idle = run.Observed{State: lifecycle.Idle, Detail: hook.Detail, Source: "hook", Rule: hook.Name}
	return idle, r.State == lifecycle.Unknown
}
