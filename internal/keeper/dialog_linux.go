package keeper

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
	// dialogGuard is how long a new dialog may ignore keys, as claude's does.
	dialogGuard = 500 * time.Millisecond
	// answerPatience is how long a dialog gets to react to keys.
	answerPatience = time.Second
)

// dialog is the times of the present dialog. Both are zero when there is none.
type dialog struct{ reported, drawn time.Time }

// dialogComing reports whether the harness has told of a dialog that is not yet on the screen. The caller holds mu.
func (o *observer) dialogComing(now time.Time) bool {
	d := &o.dialog
	if o.reading.State != lifecycle.Blocked {
		*d = dialog{}
		return false
	}
	if d.reported.IsZero() {
		d.reported = now
	}
	// Output from just after the report may still be what came before the dialog.
	redrawn := o.view.LastOutput.After(d.reported.Add(settleTime)) && !o.evidence.ScreenAt.Before(o.view.LastOutput)
	shown := o.blind || o.reading.Source == "screen" || redrawn && o.evidence.Settled
	if d.drawn.IsZero() && (shown || o.passed(now, d.reported, dialogPatience)) {
		d.drawn = now
	}
	return d.drawn.IsZero()
}

// awaitDialog returns once a dialog that is there or coming takes keys, and reports whether there is one.
func (o *observer) awaitDialog(ctx context.Context) (blocked bool) {
	for {
		o.mu.Lock()
		d, changed, ending := o.dialog, o.changed, o.view.State == lifecycle.Stopping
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

// awaitAnswer returns once a dialog has reacted to the keys just pressed, so
// that a wait which follows does not take the answered dialog for the next one.
func (o *observer) awaitAnswer(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	pressed := time.Now()
	for {
		o.mu.Lock()
		redrawn := o.evidence.ScreenAt.After(pressed) && o.evidence.Settled
		left, changed := o.view.State != lifecycle.Blocked, o.changed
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
