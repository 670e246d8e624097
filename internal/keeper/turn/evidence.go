package turn

import (
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// This file has the rules for what starts and ends a turn.

const (
	// quietTime is how long a program must stay idle to end its turn, if silence is the only evidence.
	quietTime = 2 * time.Second
	// hookPatience is how long a hook is held for the steps before a turn. codex gives a hook 3 seconds.
	hookPatience = 2500 * time.Millisecond
)

// Closing is called when the agent can take another prompt, and so ends a turn whose end nothing has shown.
// It returns nil if the prompt may be typed now, and otherwise a channel that is closed when it may.
func (t *Tracker) Closing() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest.prompted() {
		t.endAsLastSeen()
	}
	if t.latest == nil || t.latest.underWay() {
		return nil
	}
	select {
	case <-t.latest.closed:
		return nil
	default:
		return t.latest.closed
	}
}

// Typing runs the steps before a turn. It is called just before a prompt is typed, and Typed must follow it.
func (t *Tracker) Typing(p Prompt) {
	t.mu.Lock()
	ready := t.runBefore(false)
	t.mu.Unlock()
	<-ready

	t.mu.Lock()
	defer t.mu.Unlock()
	t.typing = &typing{Prompt: p}
	t.output.restart()
}

// Typed takes the verdict on the prompt. It returns the number of the turn that the prompt started, or 0.
func (t *Tracker) Typed(wentIn bool) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.typing
	if p.turn == nil && wentIn && !t.finished {
		t.startTyped()
		if t.seen.State == lifecycle.Idle { // it was over before the verdict came
			t.idle(t.seen, false)
		}
	}
	t.typing = nil
	if p.turn == nil {
		return 0
	}
	return p.turn.Turn
}

func (t *Tracker) startTyped() {
	p := t.typing
	p.turn = t.start(run.TurnStarted{PromptID: p.ID, Briefing: p.Asked == "", Attempt: p.Attempt}, p.Asked)
	p.turn.typed = p.Text
}

// startSeen starts the turn that the agent was seen to begin, and returns a channel that is closed when the steps
// before it are over. asked may be empty. held means that the agent waits for those steps. It returns nil if it has
// started none.
func (t *Tracker) startSeen(asked string, held bool) (ready <-chan struct{}) {
	switch {
	case t.finished:
	case t.typing != nil && t.typing.turn == nil:
		t.startTyped()
	case !t.mayStartOwn():
	case t.latest.underWay() && !t.config.Terminal: // a command with a prompt of its own, whose steps have run
		t.start(run.TurnStarted{}, asked)
	default:
		if t.latest != nil && t.latest.abandon != nil {
			t.latest.abandon()
		}
		ready = t.runBefore(!held)
		t.output.restart()
		t.start(run.TurnStarted{}, asked)
	}
	return ready
}

// Hooked takes an event that the harness has reported, and calls observe to let its state be assessed. It holds the
// hook of a prompt that a person typed, so that the steps before the turn see the files before the agent acts.
func (t *Tracker) Hooked(e harness.Event, observe func(harness.Event)) {
	var ready <-chan struct{}
	t.mu.Lock()
	if e.Prompt != nil {
		ready = t.promptReported(*e.Prompt)
	}
	t.noteHook(e)
	t.mu.Unlock()
	observe(e)
	if ready != nil {
		select {
		case <-ready:
		case <-time.After(hookPatience):
		}
	}
}

func (t *Tracker) promptReported(prompt string) (ready <-chan struct{}) {
	if t.latest.prompted() && t.latest.reported && t.latest.lastWord != nil {
		t.endAsLastSeen() // it went straight on, and never showed as idle
	}
	switch u := t.latest; {
	case !u.prompted():
		ready = t.startSeen(prompt, true)
	case u.PromptID != "" && !u.reported: // it is the prompt that belay typed
	case t.mayStartOwn():
		t.recordPrompt(prompt)
		ready = t.steps
	}
	if t.latest.prompted() {
		t.latest.reported = true
	}
	return ready
}

// noteHook keeps the answer. It may come just after the screen has shown the turn's end.
func (t *Tracker) noteHook(e harness.Event) {
	u := t.latest
	if u == nil {
		return
	}
	if e.Answer != nil {
		u.answer = &run.TurnAnswer{TurnText: t.text(u.Turn, *e.Answer)}
	}
	if e.State != lifecycle.Idle || !u.reported && e.Answer == nil {
		return
	}
	if u.lastWord == nil {
		close(u.heard)
	}
	u.lastWord = &run.Observed{State: e.State, Detail: e.Detail}
}

// Observed takes each new state, just before it is recorded. sure means that a program which has only gone quiet can
// do nothing until it gets input.
func (t *Tracker) Observed(e run.Observed, sure bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	was := t.seen
	t.seen = e
	t.stopSettling()
	switch u := t.latest; {
	case e.StartsTurn() && !u.prompted():
		t.startSeen("", false)
	case e.State != lifecycle.Idle || u == nil || u.Command:
	case u.underWay():
		t.idle(e, sure)
	case e.Detail != "" && u.end.Outcome != run.Failed,
		e.Interrupted && u.end.Outcome == run.Done && was.State == lifecycle.Idle: // the screen has told only now
		u.end = endAt(u.Turn, e)
		t.config.Record(*u.end)
	}
}

// idle ends the turn under way, at once if there is proof, and otherwise if the quiet lasts.
func (t *Tracker) idle(e run.Observed, sure bool) {
	if !e.Inferred || sure || e.Interrupted || t.ending {
		t.end(endAt(t.latest.Turn, e))
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(quietTime, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.settling == timer {
			t.endAsLastSeen()
		}
	})
	t.settling = timer
}

func (t *Tracker) stopSettling() {
	if t.settling != nil {
		t.settling.Stop()
		t.settling = nil
	}
}

// endAsLastSeen ends the turn under way with what evidence there is.
func (t *Tracker) endAsLastSeen() {
	switch u := t.latest; {
	case t.seen.State == lifecycle.Idle:
		t.end(endAt(u.Turn, t.seen))
	case u.lastWord != nil:
		t.end(endAt(u.Turn, *u.lastWord))
	default:
		t.end(&run.TurnEnded{Turn: u.Turn, Outcome: run.Unknown})
	}
}

// endAt is the end of a turn that an idle state has followed.
func endAt(turn int, idle run.Observed) *run.TurnEnded {
	e := &run.TurnEnded{Turn: turn, Outcome: run.Done}
	switch {
	case idle.Detail != "":
		e.Outcome, e.Detail = run.Failed, idle.Detail
	case idle.Interrupted:
		e.Outcome = run.Interrupted
	}
	return e
}

// Wrote takes the agent's output: all of it on a terminal, and only its standard output on pipes.
func (t *Tracker) Wrote(p []byte) {
	if !t.config.InferAnswers {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.output.write(p, t.latest.underWay() || t.typing != nil)
}
