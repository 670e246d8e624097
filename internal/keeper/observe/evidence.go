package observe

import (
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// This file has the ways in which evidence reaches an Observer.

// Launching is called just before the agent starts. Its silence counts from then.
func (o *Observer) Launching() {
	o.update(func(now time.Time) {
		o.agent.lastLife = now
		o.agent.view.LastOutput = now
	})
}

// SetStallLimit sets how long the agent may show no life. Zero means no limit.
func (o *Observer) SetStallLimit(limit time.Duration) {
	o.update(func(time.Time) { o.agent.stallLimit = limit })
}

// Wrote takes the agent's output, and reports whether the agent asked if status reports are wanted.
func (o *Observer) Wrote(p []byte) (query bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	a, now := &o.agent, time.Now()
	found := o.output.Feed(p)
	o.keepTail(p)
	if o.terminal && o.turns != nil {
		o.turns.Wrote(p)
	}
	a.view.Written += int64(len(p))
	a.view.LastOutput, a.lastLife = now, now
	if found.Title {
		a.evidence.Title, a.evidence.TitleAt = o.output.Title, now
	}
	if r := o.output.Report; found.Report {
		a.evidence.Report = harness.Report{State: r.State, Kind: r.Kind, Message: r.Message, At: now}
	}
	a.evidence.Paste = o.output.Paste
	// Only the start of a flood of output is assessed. The timer finds its end.
	if a.evidence.Settled || found.Title || found.Report || found.Mode {
		wait.Nudge(o.poke)
	}
	wait.Nudge(o.moved)
	return found.Query
}

// Resized says that the pane has a new size.
func (o *Observer) Resized() { wait.Nudge(o.moved) }

// Typed takes input on its way to the agent, and reports whether it held a key and not only a terminal's answers.
func (o *Observer) Typed(p []byte) (hasKeys bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.input.Feed(p) {
		return false
	}
	o.agent.view.Typed = o.input.Draft()
	o.agent.pressed(time.Now(), p)
	o.changes.Broadcast()
	return true
}

// Saw takes a screen, unless a later one has overtaken it.
func (o *Observer) Saw(s api.ScreenUpdate) {
	o.update(func(now time.Time) {
		if s.Order < o.screenOrder {
			return
		}
		o.screenOrder = s.Order
		if e := &o.agent.evidence; e.Screen == nil || !e.Screen.Equal(s.Screen) {
			e.Screen, e.ScreenAt = &s.Screen, now
			o.agent.view.Screen = s.Screen
		}
	})
}

// ResetScreenOrder is called for each new supervisor, which numbers screens from the start.
func (o *Observer) ResetScreenOrder() { o.update(func(time.Time) { o.screenOrder = 0 }) }

// Hooked takes an event that the harness has reported.
func (o *Observer) Hooked(e harness.Event) {
	if e.Conversation != "" && e.Conversation != o.journal.Facts().Conversation {
		o.journal.RecordOrLog(run.Conversation{ID: e.Conversation})
	}
	o.update(func(now time.Time) {
		a := &o.agent
		a.lastLife = now
		if e.State != "" {
			a.evidence.Hook, a.evidence.HookAt = e, now
		}
		if e.Prompt != nil {
			a.view.Acks++
			a.view.Ack = *e.Prompt
		}
	})
}

// Calling says that the agent has begun a call to the hub. It shows life until over is called.
func (o *Observer) Calling() (over func()) {
	count := func(n int) {
		o.update(func(now time.Time) {
			o.agent.calls += n
			o.agent.lastLife = now
		})
	}
	count(1)
	return func() { count(-1) }
}

// Sending says that a prompt is about to be typed.
func (o *Observer) Sending() {
	o.update(func(time.Time) {
		o.agent.turn.prompt = harness.PromptOf(o.agent.view.Screen)
		o.agent.turn.interruptedAt = time.Time{}
	})
}

// Submitted says that the agent has taken a prompt, and so is about to work.
// The probe tells when a generic program is back for more. It is called only if there is a screen.
func (o *Observer) Submitted(probe func() InputWait) {
	o.update(func(now time.Time) {
		o.probe = probe
		o.agent.tookPrompt(now)
	})
}

// Stranded says that a failed send may have left text in the agent's input box.
func (o *Observer) Stranded() {
	o.update(func(time.Time) {
		o.input.Leave()
		o.agent.view.Typed = o.input.Draft()
	})
}

// ProbeInput looks at the processes of a generic program that is in a turn.
func (o *Observer) ProbeInput() {
	o.mu.Lock()
	probing, probe := o.agent.turn.probing, o.probe
	o.mu.Unlock()
	if !probing {
		return
	}
	began := time.Now()
	answer := probe()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.agent.probed(began, answer)
}
