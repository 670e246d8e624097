package keeper

import (
	"sync"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/delivery"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/term/escape"
)

// tailSize is how much output is kept for an agent's last lines.
const tailSize = 16 << 10

// observer gathers the evidence about an agent. assess.go turns it into a state.
type observer struct {
	journal *runlog.Journal
	harness *harness.Harness
	generic bool
	// acks means that the harness reports each prompt.
	acks bool
	// blind means that there is no screen, so waiting cannot be seen.
	blind bool
	// window is the presence rule's, and stall the policy's limit, or zero.
	window, stall time.Duration

	// poke asks for an assessment, moved tells the link of output, and
	// stallChanged tells presence of the state. Each holds one signal.
	poke, moved, stallChanged chan struct{}

	mu       sync.Mutex
	output   escape.Output
	input    escape.Input
	evidence harness.Evidence
	tail     []byte
	order    int // of the latest screen
	view     delivery.View
	changed  chan struct{}
	turn     turnWatch
	judgement
}

func newObserver(j *runlog.Journal, h *harness.Harness, r spec.Resolved) *observer {
	o := &observer{
		journal: j, harness: h, generic: r.Harness.Generic, acks: r.Harness.Input.Acks, blind: !j.Facts().Governed,
		window: lifecycle.StallWindow, turn: newTurnWatch(r.Harness.Input),
		poke: make(chan struct{}, 1), moved: make(chan struct{}, 1), stallChanged: make(chan struct{}, 1),
		view: delivery.View{State: lifecycle.Starting}, changed: make(chan struct{}),
	}
	if o.blind {
		o.window = lifecycle.CallerDeadline
	}
	return o
}

// update changes the evidence, and wakes whoever waits on it.
func (o *observer) update(change func(now time.Time)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	change(now)
	o.assess(now)
	wait.Nudge(o.poke)
}

// wrote takes the agent's output, and reports whether it asked if its status is wanted.
func (o *observer) wrote(p []byte) (query bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	news := o.output.Feed(p)
	if len(o.tail) > tailSize {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-tailSize/2:]...)
	}
	o.tail = append(o.tail, p[max(0, len(p)-tailSize):]...)
	o.view.LastOutput, o.view.Written, o.lastLife = now, o.view.Written+int64(len(p)), now
	if news.Title {
		o.evidence.Title, o.evidence.TitleAt = o.output.Title, now
	}
	if r := o.output.Report; news.Report {
		o.evidence.Report = harness.Report{State: r.State, Kind: r.Kind, Message: r.Message, At: now}
	}
	o.evidence.Paste = o.output.Paste
	// A flood costs no assessment: only its start does, and the timer finds its end.
	if o.evidence.Settled || news.Title || news.Report || news.Mode {
		wait.Nudge(o.poke)
	}
	wait.Nudge(o.moved)
	return news.Query
}

// typed takes input on its way to the agent, and reports whether it held a key.
func (o *observer) typed(p []byte) (keys bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if keys = o.input.Feed(p); keys {
		o.view.LastKey = time.Now()
		o.view.Typed = o.input.Draft()
		o.notePressed(p, o.view.LastKey)
		o.broadcast()
	}
	return keys
}

// left notes that a failed send may have left text in the box.
func (o *observer) left() {
	o.update(func(time.Time) {
		o.input.Leave()
		o.view.Typed = o.input.Draft()
	})
}

// saw takes a screen, unless a later one has overtaken it.
func (o *observer) saw(s api.Sight) {
	o.update(func(now time.Time) {
		if s.Order < o.order {
			return
		}
		if o.order = s.Order; o.evidence.Screen == nil || !o.evidence.Screen.Equal(s.Screen) {
			o.evidence.Screen, o.evidence.ScreenAt, o.view.Screen = &s.Screen, now, s.Screen
		}
	})
}

// rejoined forgets the last supervisor's count of screens.
func (o *observer) rejoined() { o.update(func(time.Time) { o.order = 0 }) }

func (o *observer) hooked(e harness.Event) {
	if e.Conversation != "" && e.Conversation != o.journal.Facts().Conversation {
		o.journal.Note(run.Conversation{ID: e.Conversation})
	}
	o.update(func(now time.Time) {
		o.lastLife = now
		if e.State != "" {
			o.evidence.Hook, o.evidence.HookAt = e, now
		}
		if e.Prompt != nil {
			o.view.Acks, o.view.Ack = o.view.Acks+1, *e.Prompt
		}
	})
}

func (o *observer) broadcast() {
	close(o.changed)
	o.changed = make(chan struct{})
}

// glance returns what is known, and a channel that is closed when that changes.
func (o *observer) glance() (delivery.View, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.view, o.changed
}

func (o *observer) modes() (paste, cursorKeys bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.output.Paste, o.output.CursorKeys
}

func (o *observer) lastOutput() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.tail)
}

// outputSince returns the end of what has been written since a view's Written.
func (o *observer) outputSince(written int64) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.tail[max(0, int64(len(o.tail))-(o.view.Written-written)):])
}
