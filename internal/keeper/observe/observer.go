package observe

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/term/escape"
)

const (
	// flickerLimit is how many changes of state a minute go in the trace.
	flickerLimit = 60
	// assessmentGap bounds the rate of assessments, however fast an agent changes its title.
	assessmentGap = 5 * time.Millisecond
)

// Config is what an Observer works with.
type Config struct {
	Journal      *runlog.Journal
	Harness      *harness.Harness
	Profile      profile.Profile
	Capabilities driver.Capabilities
	// ReadScreen reads the pane now.
	ReadScreen func(context.Context) (api.ScreenUpdate, error)
	// Turns may be nil.
	Turns Turns
}

// Turns is told what an Observer sees. It must not call the Observer.
type Turns interface {
	// Observed takes each new state, just before it is recorded. sure means that the program can do nothing
	// until it gets input.
	Observed(e run.Observed, sure bool)
	// Wrote takes the output of an agent on a terminal.
	Wrote(p []byte)
}

// An Observer gathers the evidence about one agent, and records its state. It is safe for concurrent use.
type Observer struct {
	journal    *runlog.Journal
	turns      Turns
	terminal   bool
	readScreen func(context.Context) (api.ScreenUpdate, error)

	// poke asks Run for an assessment. Each of these holds one signal.
	poke, moved, stallChanged chan struct{}

	mu      sync.Mutex
	agent   assessor
	changes wait.Signal
	output  escape.Output
	input   escape.Input
	// tail is the end of the output.
	tail []byte
	// screenOrder is the number that the supervisor gave to the latest screen.
	screenOrder int
	// probe is the one that came with the latest prompt.
	probe func() InputWait
	// recorded counts the changes of state in the minute that began at minute.
	minute   time.Time
	recorded int
	// unwritten means that the present state is not in the trace.
	unwritten bool
	// lastScreen is the screen when the run began to end.
	lastScreen adapters.Screen
}

// New returns an Observer of an agent that is starting. It assesses nothing until Run is called.
func New(c Config) *Observer {
	return &Observer{
		journal:      c.Journal,
		turns:        c.Turns,
		terminal:     c.Capabilities.Terminal,
		readScreen:   c.ReadScreen,
		agent:        newAssessor(c.Harness, c.Profile, c.Capabilities),
		poke:         make(chan struct{}, 1),
		moved:        make(chan struct{}, 1),
		stallChanged: make(chan struct{}, 1),
	}
}

// Processes are the agent's processes, as the sandbox sees them.
type Processes interface {
	Suspended() bool
	// Changed receives after Suspended changes.
	Changed() <-chan struct{}
	// Busy reports whether any process is running rather than asleep.
	Busy(context.Context) bool
}

// Run assesses the agent whenever evidence comes or its state may have changed with time, until ctx is done.
// It calls stalled when the agent has shown no life for the stall limit.
func (o *Observer) Run(ctx context.Context, tree Processes, stalled func(limit time.Duration)) {
	o.update(func(now time.Time) { o.agent.launched = now })
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-o.poke:
		case <-tree.Changed():
		case <-timer.C:
		}
		v, _ := o.Glance()
		booting := v.State == lifecycle.Starting && o.agent.generic
		asleep := booting && time.Since(v.LastOutput) >= settleTime && !tree.Busy(ctx)
		if time.Since(v.LastOutput) >= settleTime {
			o.ProbeInput()
		}
		o.mu.Lock()
		now := time.Now()
		o.agent.suspended = tree.Suspended()
		o.agent.asleep = asleep
		o.assess(now)
		timer.Reset(o.agent.next.Sub(now))
		limit := o.agent.stallLimit
		overdue := o.agent.overStallLimit(now)
		o.mu.Unlock()
		if overdue {
			stalled(limit)
		}
		wait.Sleep(ctx, assessmentGap)
	}
}

// update changes the evidence, assesses it, and has Run set its timer anew.
func (o *Observer) update(change func(now time.Time)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	change(now)
	o.assess(now)
	wait.Nudge(o.poke)
}

// assess runs the assessor, and passes on what it finds. o.mu must be held.
func (o *Observer) assess(now time.Time) {
	found := o.agent.assess(now)
	if found.stall {
		wait.Nudge(o.stallChanged)
	}
	if found.state {
		o.record(now, o.agent.observed)
	}
	o.changes.Broadcast()
}

// record writes a state to the trace. One that flickers goes only into the facts. o.mu must be held.
func (o *Observer) record(now time.Time, e run.Observed) {
	if now.Sub(o.minute) > time.Minute {
		o.minute = now
		o.recorded = 0
	}
	o.recorded++
	turn := o.journal.Facts().Turn
	endsPromptedTurn := e.State == lifecycle.Idle && turn.UnderWay() && turn.PromptID != ""
	o.unwritten = o.recorded > flickerLimit && !endsPromptedTurn
	o.tellTurns(e)
	if !o.unwritten {
		o.journal.RecordOrLog(e)
		return
	}
	if err := o.journal.ApplyWithoutWriting(e); err != nil {
		slog.Warn("cannot apply a change of state", "err", err)
	}
}

func (o *Observer) tellTurns(e run.Observed) {
	if o.turns != nil {
		o.turns.Observed(e, o.agent.turn.wait == OnlyReading)
	}
}

// Stop ends all assessment, makes sure that the trace has the last state, and returns the state until then.
// It may be called again.
func (o *Observer) Stop() (was lifecycle.State) {
	o.update(func(now time.Time) {
		was = o.agent.view.State
		if was.Booted() {
			o.assess(now)
			last, differs := o.agent.lastState(now, o.journal.Facts().Turn.UnderWay())
			if differs {
				o.tellTurns(last)
			}
			if differs || o.unwritten {
				o.journal.RecordOrLog(last)
			}
			o.lastScreen = o.agent.view.Screen
		}
		o.agent.view.State = lifecycle.Stopping
	})
	return was
}

// Glance returns what is known, and a channel that is closed when that changes.
func (o *Observer) Glance() (View, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.agent.view, o.changes.Changed()
}

// Look reads the screen afresh, and then returns what is known. With an error, the screen is the last that was seen.
func (o *Observer) Look(ctx context.Context) (View, error) {
	sight, err := o.readScreen(ctx)
	if err == nil {
		o.Saw(sight)
	}
	v, _ := o.Glance()
	return v, err
}

// Vitals returns the signs of life by which the agent is present or not.
func (o *Observer) Vitals() lifecycle.Vitals {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.agent.vitals(time.Now())
}

// Window is how long the agent may be silent at work and still count as present. It never changes.
func (o *Observer) Window() time.Duration { return o.agent.window }

// StallChanged receives when the agent stalls or comes back. It is for one receiver.
func (o *Observer) StallChanged() <-chan struct{} { return o.stallChanged }

// Moved receives when the screen may have changed. It is for one receiver.
func (o *Observer) Moved() <-chan struct{} { return o.moved }

// Explain returns the evidence for the present state.
func (o *Observer) Explain() api.Explanation {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	o.assess(now)
	a := &o.agent
	evidence := append(slices.Clone(a.reading.Evidence),
		fmt.Sprintf("output: last moved %s ago", now.Sub(a.view.LastOutput).Round(100*time.Millisecond)),
		fmt.Sprintf("process: suspended=%t; present while it waits, or shows life every %s", a.suspended, a.window))
	return api.Explanation{Source: a.observed.Source, Rule: a.observed.Rule, Evidence: evidence}
}
