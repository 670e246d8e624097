package observe

import (
	"context"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/lifecycle"
)

// A harness reports a dialog before it draws it, and loses the keys that come too early.
// So a run is blocked only once its dialog is on the screen, and keys wait for it.

const (
	// dialogPatience is how long a reported dialog may take to appear. One that no rule knows may be there already.
	dialogPatience = 2500 * time.Millisecond
	// dialogGuard is how long a new dialog may ignore keys, as those of claude do.
	dialogGuard = 500 * time.Millisecond
	// answerPatience is how long a dialog gets to react to keys.
	answerPatience = time.Second
)

// dialog has the times of the present dialog. Both are zero when there is none.
type dialog struct{ reported, drawn time.Time }

// dialogComing reports whether the harness has reported a dialog that is not yet on the screen.
func (a *assessor) dialogComing(now time.Time) bool {
	d := &a.dialog
	if a.reading.State != lifecycle.Blocked {
		*d = dialog{}
		return false
	}
	if d.reported.IsZero() {
		d.reported = now
	}
	// Output from just after the report may still be what came before the dialog.
	redrawn := a.view.LastOutput.After(d.reported.Add(settleTime)) && !a.evidence.ScreenAt.Before(a.view.LastOutput)
	shown := a.noScreen || a.reading.Source == "screen" || redrawn && a.evidence.Settled
	if d.drawn.IsZero() && (shown || a.passed(now, d.reported, dialogPatience)) {
		d.drawn = now
	}
	return d.drawn.IsZero()
}

// AwaitDialog returns once a dialog that is there or coming takes keys, and reports whether there is one.
func (o *Observer) AwaitDialog(ctx context.Context) (blocked bool) {
	for {
		o.mu.Lock()
		d := o.agent.dialog
		ending := o.agent.view.State == lifecycle.Stopping
		changed := o.changes.Changed()
		o.mu.Unlock()
		switch {
		case d.reported.IsZero() || ending:
			return false
		case !d.drawn.IsZero():
			return wait.Sleep(ctx, time.Until(d.drawn.Add(dialogGuard)))
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// AwaitAnswer returns once a dialog has reacted to the keys just pressed, so
// that a wait which follows does not take the answered dialog for the next one.
func (o *Observer) AwaitAnswer(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	pressed := time.Now()
	for {
		o.mu.Lock()
		redrawn := o.agent.evidence.ScreenAt.After(pressed) && o.agent.evidence.Settled
		left := o.agent.view.State != lifecycle.Blocked
		changed := o.changes.Changed()
		o.mu.Unlock()
		if left || redrawn {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
