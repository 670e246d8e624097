package keeper

import (
	"bytes"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/model/keys"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/internal/model/run"
)

// This file is how the observer tells whether a turn has ended, and whether it was interrupted.

const (
	// slowestProbe is the longest pause between two looks at a program that works silently.
	slowestProbe = 2 * time.Second
	// interruptWindow is how soon after an interrupt key a turn must end to count as interrupted by it.
	interruptWindow = 10 * time.Second
	// promptMissing is the rule for a generic program that reads its terminal, but has not shown its prompt again.
	promptMissing = "no prompt"
)

// inputWait is what the kernel shows of a program's wait for input.
type inputWait int

const (
	notReading inputWait = iota
	// alsoReading is a program that would read input now, but may be at work as well.
	alsoReading
	// onlyReading is a program that can do nothing until input comes.
	onlyReading
)

// turnWatch is the observer's evidence on the turn under way.
type turnWatch struct {
	// probe is set from when a generic program takes a prompt until it is seen to be back for the next.
	probe func() inputWait
	// wait is the answer of the latest probe, which began at probedAt.
	wait     inputWait
	probedAt time.Time
	// prompt is what the program showed in front of the cursor before the prompt was typed.
	prompt string

	interruptKeys [][]byte
	// interruptedAt is when one of those was pressed during the turn.
	interruptedAt time.Time
}

func newTurnWatch(input profile.Input) turnWatch {
	w := turnWatch{interruptKeys: [][]byte{{'\x03'}}}
	for _, name := range input.Interrupt {
		if key, err := keys.Encode(name, false); err == nil {
			w.interruptKeys = append(w.interruptKeys, []byte(key))
		}
	}
	return w
}

// sending says that a prompt is about to be typed.
func (o *observer) sending() {
	o.update(func(time.Time) { o.turn.prompt, o.turn.interruptedAt = harness.PromptOf(o.view.Screen), time.Time{} })
}

// took says that the agent has taken a prompt. probe looks at its processes.
func (o *observer) took(probe func() inputWait) {
	o.update(func(now time.Time) {
		o.submitted = now
		if o.generic && !o.blind {
			o.turn.probe, o.turn.probedAt = probe, time.Time{}
		}
	})
}

// notePressed takes keys on their way to the agent. The caller holds mu.
func (o *observer) notePressed(keys []byte, now time.Time) {
	if o.observed.State == lifecycle.Idle {
		return
	}
	for _, key := range o.turn.interruptKeys {
		if bytes.Equal(keys, key) {
			o.turn.interruptedAt = now
		}
	}
}

// probeInput looks at the processes of a generic program that is in a turn. The caller does not hold mu.
func (o *observer) probeInput() {
	o.mu.Lock()
	probe := o.turn.probe
	o.mu.Unlock()
	if probe == nil {
		return
	}
	began := time.Now()
	wait := probe()
	o.mu.Lock()
	defer o.mu.Unlock()
	if began.After(o.submitted) {
		o.turn.wait, o.turn.probedAt = wait, began
	}
}

// quietState is the state of a generic program that has gone quiet. After a prompt, silence is no
// proof: the program is idle only when it is back for more input. The caller holds mu.
func (o *observer) quietState() run.Observed {
	switch t := o.turn; {
	case t.probe == nil:
	case t.wait == notReading || !t.probedAt.After(o.view.LastOutput):
		return run.Observed{State: lifecycle.Working, Source: "process", Rule: "not reading"}
	case t.wait == alsoReading && !harness.ShowsPrompt(o.view.Screen, t.prompt):
		return run.Observed{State: lifecycle.Unknown, Source: "process", Rule: promptMissing}
	}
	return run.Observed{State: lifecycle.Idle, Inferred: true, Source: "settle", Rule: "quiet"}
}

// probeLater asks for another assessment, less often as the silence goes on. The caller holds mu.
func (o *observer) probeLater(now time.Time) {
	o.passed(now, now, min(max(now.Sub(o.view.LastOutput)/4, settleTime), slowestProbe))
}

// loading reports whether work is only the spinner that a harness shows in its title as it starts: it would
// have reported a prompt, and nobody has typed one. The caller holds mu.
func (o *observer) loading(e run.Observed) bool {
	unprompted := o.acks && o.view.Acks == 0 && o.view.LastKey.IsZero()
	return unprompted && e.State == lifecycle.Working && e.Source == "title"
}

// endTurn is called when the agent is idle, and reports whether its turn was interrupted. The caller holds mu.
func (o *observer) endTurn(now time.Time) (interrupted bool) {
	// A key that only closed a menu interrupts nothing, and the harness then reports the turn as done.
	byKey := now.Sub(o.turn.interruptedAt) < interruptWindow && o.evidence.Report.State != "done"
	o.turn.probe, o.turn.interruptedAt = nil, time.Time{}
	return byKey || o.reading.Interrupted
}

// recordLastState writes what the agent was doing when its end began, where the trace says otherwise.
// A turn that has just ended still shows as work, and a state that flickered was not written.
// The caller holds mu.
func (o *observer) recordLastState(now time.Time) {
	last := o.observed
	if idle, finished := o.finishedTurn(); finished && last.State != lifecycle.Idle && last.State != lifecycle.Stalled {
		idle.Interrupted = o.endTurn(now)
		last, o.unwritten = idle, true
	}
	if o.unwritten {
		o.journal.Note(last)
	}
}

// finishedTurn returns the idle state that follows a turn, if there is proof that the turn is over.
func (o *observer) finishedTurn() (idle run.Observed, finished bool) {
	hook := o.evidence.Hook
	switch {
	case o.turn.probe != nil && o.reading.Source == "settle":
		idle = o.quietState()
		return idle, idle.State == lifecycle.Idle
	case o.view.Acks == 0 || hook.State != lifecycle.Idle || !o.journal.Facts().Turn.UnderWay():
		return idle, false
	case o.reading.State == lifecycle.Idle:
		return run.Observed{State: lifecycle.Idle, Detail: o.reading.Detail, Source: o.reading.Source, Rule: o.reading.Rule}, true
	}
	// With no screen, or one that the agent has left, the hook is all there is.
	idle = run.Observed{State: lifecycle.Idle, Detail: hook.Detail, Source: "hook", Rule: hook.Name}
	return idle, o.reading.State == lifecycle.Unknown
}
