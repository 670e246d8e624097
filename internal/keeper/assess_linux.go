package keeper

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

const (
	// settleTime is how long output must rest to count as settled.
	settleTime = 250 * time.Millisecond
	// A generic agent has booted once it is quiet and asleep, or else after genericBoot.
	genericBoot = 3 * time.Second
	// A known harness that no rule knows has booted, as unknown, once it has
	// shown the same for unknownBoot, or else after longestBoot.
	unknownBoot = 4 * time.Second
	longestBoot = time.Minute
	// takeUp is how long an agent that took a prompt may go on looking idle.
	takeUp = time.Second
	// flickerLimit is how many changes of state a minute go in the trace.
	flickerLimit = 60
)

// judgement is what the observer makes of its evidence.
type judgement struct {
	launched, lastLife time.Time
	// submitted is when the agent took a prompt that it has not yet been seen to work on.
	submitted time.Time
	suspended bool
	// calls counts the participant calls in progress, each of which shows life.
	calls int
	// asleep means that init found no process of the tree running, while booting.
	asleep   bool
	reading  harness.Reading
	observed run.Observed
	dialog   dialog
	// next is when the state may change with no new evidence.
	next time.Time

	minute   time.Time
	recorded int
	// unwritten means that the present state is not in the trace.
	unwritten bool
	// endedAt is the screen when the end began.
	endedAt adapters.Screen
}

// processes is what the observer asks of the sandbox.
type processes interface {
	Suspended() bool
	Changed() <-chan struct{}
	Busy(context.Context) bool
}

func (o *observer) launching() {
	o.update(func(now time.Time) { o.lastLife, o.view.LastOutput = now, now })
}

// run assesses the agent whenever evidence comes or time tells, until ctx is done.
func (o *observer) run(ctx context.Context, tree processes, stop *stopper) {
	o.update(func(now time.Time) { o.launched = now })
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
		v, _ := o.glance()
		asleep := v.State == lifecycle.Starting && o.generic && time.Since(v.LastOutput) >= settleTime && !tree.Busy(ctx)
		if time.Since(v.LastOutput) >= settleTime {
			o.probeInput()
		}
		o.mu.Lock()
		now := time.Now()
		o.suspended, o.asleep = tree.Suspended(), asleep
		o.assess(now)
		timer.Reset(o.next.Sub(now))
		stall := o.stall
		overdue := stall > 0 && o.vitalsAt(now).Overdue(stall) && o.view.State != lifecycle.Stopping
		o.mu.Unlock()
		if overdue {
			stop.order(stopOrder{reason: lifecycle.StalledOut, why: fmt.Sprintf("it showed no life for %s", stall), grace: limitGrace})
		}
		// However fast an agent changes its title, this runs at a bounded rate.
		wait.Sleep(ctx, 5*time.Millisecond)
	}
}

// assess brings the state up to date with the evidence. The caller holds mu.
func (o *observer) assess(now time.Time) {
	defer o.broadcast()
	o.next = now.Add(time.Hour)
	if o.launched.IsZero() || o.view.State == lifecycle.Stopping {
		return
	}
	if o.view.State.Waiting() || o.calls > 0 && !o.suspended {
		o.lastLife = now // silence counts only from when waiting ends
	}
	o.evidence.Now, o.evidence.Settled = now, o.passed(now, o.view.LastOutput, settleTime)
	o.reading = o.harness.Classify(o.evidence)
	if o.reading.Recheck > 0 {
		o.passed(now, now, o.reading.Recheck)
	}
	e := run.Observed{State: o.reading.State, Detail: o.reading.Detail, Inferred: o.reading.Inferred, Source: o.reading.Source, Rule: o.reading.Rule}
	o.view.DialogComing = o.dialogComing(now)
	if o.view.DialogComing {
		e = run.Observed{State: lifecycle.Working, Source: e.Source, Rule: e.Rule}
	}
	if e.State != lifecycle.Idle {
		o.submitted = time.Time{}
	} else if !o.passed(now, o.submitted, takeUp) {
		e = run.Observed{State: lifecycle.Working, Source: "delivery"}
	}
	if e.Inferred {
		e = o.quietState()
	}
	e.Loading = o.loading(e)
	if e.State == lifecycle.Idle {
		e.Interrupted = o.endTurn(now)
	} else if o.turn.probe != nil {
		o.probeLater(now)
	}
	if o.blind && e.Inferred {
		e = run.Observed{State: lifecycle.Unknown, Source: "none"}
	}
	v := o.vitalsAt(now)
	if v.Waiting = e.State.Waiting() && !o.blind; !v.Waiting || v.Suspended {
		o.passed(now, o.lastLife, o.window)
		o.passed(now, o.lastLife, o.stall)
	}
	switch {
	case v.Suspended:
		e = run.Observed{State: lifecycle.Stalled, Detail: "suspended", Source: "process"}
	case v.Overdue(o.window):
		e = run.Observed{State: lifecycle.Stalled, Detail: "silent", Source: "presence"}
	case o.view.State == lifecycle.Starting && !o.booted(now):
		return
	}
	o.enter(now, e, v)
}

// passed reports whether d has passed since then. If not, it asks to be assessed when it has.
func (o *observer) passed(now, then time.Time, d time.Duration) bool {
	due := then.Add(d)
	if due.After(now) && due.Before(o.next) {
		o.next = due
	}
	return !due.After(now)
}

func (o *observer) booted(now time.Time) bool {
	switch {
	case o.reading.State == lifecycle.Blocked:
		return !o.view.DialogComing
	case o.generic && o.reading.Source == "settle" || o.generic && o.reading.Source == "none":
		o.passed(now, now, settleTime)
		return o.asleep && o.evidence.Settled || o.passed(now, o.launched, genericBoot)
	case o.reading.State != lifecycle.Unknown:
		return true
	}
	shown := o.blind || len(o.view.Screen.Lines) > 0
	return shown && o.passed(now, o.view.LastOutput, unknownBoot) || o.passed(now, o.launched, longestBoot)
}

func (o *observer) enter(now time.Time, e run.Observed, v lifecycle.Vitals) {
	was := o.observed
	if e.State == lifecycle.Stalled && v.Overdue(o.window) || was.State == lifecycle.Stalled {
		wait.Nudge(o.stallChanged)
	}
	o.observed = e
	same := e.State == was.State && e.Detail == was.Detail && e.Inferred == was.Inferred && e.Loading == was.Loading
	if same && (!e.Interrupted || was.Interrupted) {
		return
	}
	o.view.State, o.view.Detail = e.State, e.Detail
	if e.Source == "process" && e.Rule == promptMissing {
		o.view.State = lifecycle.Idle // it reads, and may never show a prompt again, so it can be given one
	}
	if now.Sub(o.minute) > time.Minute {
		o.minute, o.recorded = now, 0
	}
	o.recorded++
	turn := o.journal.Facts().Turn
	endsPromptedTurn := e.State == lifecycle.Idle && turn.UnderWay() && turn.PromptID != ""
	o.unwritten = o.recorded > flickerLimit && !endsPromptedTurn
	if !o.unwritten {
		o.journal.Note(e)
	} else if err := o.journal.Glimpse(e); err != nil {
		log.Print(err)
	}
}

func (o *observer) vitalsAt(now time.Time) lifecycle.Vitals {
	v := lifecycle.Vitals{Suspended: o.suspended, Waiting: o.view.State.Waiting() && !o.blind, Silent: now.Sub(o.lastLife)}
	if o.calls > 0 && !o.suspended {
		v.Silent = 0
	}
	return v
}

func (o *observer) vitals() lifecycle.Vitals {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.vitalsAt(time.Now())
}

// called says that a participant call has begun, and returns what says that it is over.
func (o *observer) called() (over func()) {
	o.update(func(now time.Time) { o.calls, o.lastLife = o.calls+1, now })
	return func() { o.update(func(now time.Time) { o.calls, o.lastLife = o.calls-1, now }) }
}

// ending stops all assessment, and returns the state until then.
func (o *observer) ending() (was lifecycle.State) {
	o.update(func(now time.Time) {
		was = o.view.State
		if was.Booted() {
			o.assess(now)
			o.recordLastState(now)
			o.endedAt = o.view.Screen
		}
		o.view.State = lifecycle.Stopping
	})
	return was
}

// explain returns the evidence for the present state.
func (o *observer) explain() api.Explanation {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	o.assess(now)
	return api.Explanation{Source: o.observed.Source, Rule: o.observed.Rule, Evidence: append(slices.Clone(o.reading.Evidence),
		fmt.Sprintf("output: last moved %s ago", now.Sub(o.view.LastOutput).Round(100*time.Millisecond)),
		fmt.Sprintf("process: suspended=%t; present while it waits, or shows life every %s", o.suspended, o.window))}
}
