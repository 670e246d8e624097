package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/wake"
)

const (
	// leastProofTime is allowed for typing and proof, however short the timeout.
	leastProofTime = 2 * time.Second
	// echoPatience is how long a generic program gets to show a paste, and
	// echoCalm how long its output must rest for the echo to count as whole.
	echoPatience = 250 * time.Millisecond
	echoCalm     = 10 * time.Millisecond
	// ackPatience is how long a hook may lag the screen.
	ackPatience = 3 * time.Second
	// firstRetry is the wait before Enter is pressed again. It doubles, up to maxEnters.
	firstRetry = 500 * time.Millisecond
	maxEnters  = 4
)

func (q *Queue) deliver(life context.Context, j *job) outcome {
	defer context.AfterFunc(life, j.withdraw)()
	v, release, err := q.begin(life, j)
	if err != nil {
		return outcome{verdict: run.NotTyped, err: err, view: v}
	}
	defer release()
	modes := q.Agent.Modes()
	keys, err := Encode(j.Text, modes)
	if err == nil {
		err = q.Record(run.Sending{ID: j.ID, SHA256: j.sum, Bytes: len(j.Text), Markers: wake.CountMarkers(j.Text)})
	}
	if err != nil {
		return outcome{verdict: run.NotTyped, err: err}
	}
	ctx, cancel := context.WithTimeout(life, max(j.Timeout, leastProofTime))
	defer cancel()
	a := attempt{Queue: q, text: j.Text, canonical: modes.Canonical, before: v, view: v}
	o := a.run(ctx, keys, release)
	if o.view = a.view; o.err == nil {
		q.Agent.Submitted()
	} else if !a.taken {
		q.Agent.Abandon(j.Text)
	}
	return o
}

// begin waits for the moment to type.
func (q *Queue) begin(life context.Context, j *job) (v View, release func(), err error) {
	switch {
	case life.Err() != nil:
		return v, nil, errEnding
	case q.Locator == "":
		release, err = q.Agent.Hold(j.ctx)
	default:
		v, release, err = q.await(j.ctx)
	}
	if life.Err() != nil {
		if err == nil {
			release()
		}
		err = errEnding
	}
	return v, release, err
}

// attempt is one prompt, from its first byte to its verdict.
type attempt struct {
	*Queue
	text      string
	canonical bool
	// before is from just before the paste, and view the latest.
	before, view View
	echo         echo
	// taken means that the text is known not to be in the box.
	taken bool
}

func failed(err error) outcome { return outcome{verdict: run.NotSubmitted, err: err} }

var errUnread = hint.With(errors.New("the agent did not read its input, and what it left unread was withdrawn"), "see what it is doing with belay read")

func (a *attempt) run(ctx context.Context, keys string, release func()) outcome {
	if a.Agent.Type(ctx, keys) != nil {
		return failed(errUnread)
	}
	if a.Locator != "" {
		if err := a.awaitEcho(ctx); err != nil {
			return failed(err)
		}
	}
	if a.Agent.Type(ctx, "\r") != nil {
		return failed(errUnread)
	}
	release()
	if a.Locator == "" {
		return outcome{verdict: run.Sent}
	}
	return a.prove(ctx)
}

// watch looks at the agent until done says so or ctx ends, more slowly as time passes.
func (a *attempt) watch(ctx context.Context, done func() bool) bool {
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		// Unread is asked first, so that the screen is from after the reading.
		if !a.Agent.Unread() {
			// The last look may come after the agent's end, which a prompt can cause.
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), leastProofTime)
			v, err := a.Agent.Look(last)
			cancel()
			if err == nil {
				if a.view = v; done() {
					return true
				}
			}
		}
		if ctx.Err() != nil {
			return false
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// awaitEcho returns once the agent has read the paste and shown it, and Enter is safe.
func (a *attempt) awaitEcho(ctx context.Context) error {
	var read time.Time
	gap := time.Duration(a.Profile.Input.EnterGapMS) * time.Millisecond
	shown := a.watch(ctx, func() bool {
		if read.IsZero() {
			read = time.Now()
		}
		if a.blocked() {
			return true
		}
		if draft, _ := a.Harness.Draft(a.view.Screen); !a.Profile.Generic {
			return draft != "" && time.Since(read) >= gap
		}
		previous := a.echo.screen
		a.echo = findEcho(a.text, a.before.Screen, a.view.Screen)
		whole := endsInput(a.view.Screen, a.text) ||
			a.echo.row >= 0 && previous.Equal(a.view.Screen) && time.Since(a.view.LastOutput) >= echoCalm
		return time.Since(read) >= gap && (a.canonical || whole || time.Since(read) >= echoPatience)
	})
	switch {
	case a.blocked():
		return hint.With(errors.New("a dialog appeared as the prompt was typed, so Enter was not pressed"), "look with belay read, and answer with belay keys")
	case shown && ctx.Err() == nil:
		return nil
	case read.IsZero():
		return errUnread
	}
	return errors.New("the prompt did not appear in the agent's input box, so Enter was not pressed")
}

// blocked reports a dialog, but not a prompt that only reads like one as it is echoed.
func (a *attempt) blocked() bool {
	return a.view.State == lifecycle.Blocked && (!a.Profile.Generic || !showsTyped(a.view.Screen, a.text))
}

// box says what the screen shows of the prompt after Enter. It may show neither.
func (a *attempt) box() (waiting, left bool) {
	switch draft, found := a.Harness.Draft(a.view.Screen); {
	case !a.Profile.Generic:
		return draft != "", draft == "" && (found || a.view.State == lifecycle.Working)
	case a.canonical:
		return false, true // the terminal's line buffer is the box, and it has been read
	}
	return a.echo.inBox(a.view.Screen), a.echo.left(a.view.Screen)
}

// prove follows the first Enter.
func (a *attempt) prove(ctx context.Context) outcome {
	var gone time.Time
	enters, pressed, lastKey := 1, time.Now(), a.view.LastKey
	a.watch(ctx, func() bool {
		waiting, left := a.box()
		switch {
		case a.view.Acks != a.before.Acks:
			return true
		case left && gone.IsZero():
			gone = time.Now()
		case !gone.IsZero() || time.Since(pressed) < firstRetry<<(enters-1):
		case enters == maxEnters:
			return true
		case waiting && !a.blocked() && a.view.LastKey.Equal(lastKey):
			enters, pressed = enters+1, time.Now()
			return a.Agent.Type(ctx, "\r") != nil
		}
		return !gone.IsZero() && (!a.Profile.Input.Acks || time.Since(gone) >= ackPatience)
	})
	acked := a.view.Acks != a.before.Acks
	a.taken = acked || !gone.IsZero()
	switch waiting, _ := a.box(); {
	case acked && a.Harness.Same(a.text, a.view.Ack):
		return outcome{verdict: run.Acknowledged, method: "harness_hook"}
	case acked:
		o := failed(fmt.Errorf("the agent took a different text: %d bytes, where %d were sent", len(a.view.Ack), len(a.text)))
		o.method = "harness_hook"
		return o
	case a.taken && a.canonical && a.Profile.Generic:
		return outcome{verdict: run.Submitted, method: "line_read"}
	case a.taken:
		return outcome{verdict: run.Submitted}
	case a.Agent.Unread():
		return failed(errUnread)
	case waiting:
		return failed(hint.With(errors.New("the prompt is still in the agent's input box after Enter"), "submit it with belay keys NAME Enter, or clear it with belay keys NAME C-u"))
	}
	return failed(hint.With(errors.New("the agent read the prompt, but its screen does not show that it took it"), "look with belay read before you send it again"))
}
