package delivery

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/attention"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

const (
	// echoPatience is how long a generic program gets to show a paste, and
	// echoCalm how long its output must rest for the echo to count as whole.
	echoPatience = 250 * time.Millisecond
	echoCalm     = 10 * time.Millisecond
	// gapPatience is how long output must rest before a gap in the echo counts as lost text.
	gapPatience = 1500 * time.Millisecond
)

func (q *Queue) deliver(life context.Context, j *job) outcome {
	defer context.AfterFunc(life, func() { j.cancel(errEnding) })()
	v, release, err := q.begin(life, j)
	if err != nil {
		return outcome{verdict: run.NotTyped, err: err, view: v}
	}
	a := attempt{Queue: q, job: j, before: v, view: v, release: release}
	defer func() { a.release() }()
	modes := q.Agent.Modes()
	keys, err := Encode(j.Text, modes)
	if err == nil && !j.Raw {
		err = checkTabs(j.Text, modes)
	}
	if err == nil {
		err = q.Record(run.Sending{
			ID: j.ID, SHA256: j.sum, Bytes: len(j.Text),
			Markers: attention.CountMarkers(j.Text), Standing: attention.Standing(q.Harness.Transcript(v.Screen)),
		})
	}
	if err != nil {
		return outcome{verdict: run.NotTyped, err: err}
	}
	due, _ := j.ctx.Deadline()
	ctx, cancel := context.WithTimeout(life, max(time.Until(due), api.Overtime(j.Timeout)))
	defer cancel()
	a.modes = modes
	o := a.run(ctx, keys)
	if o.err != nil && life.Err() != nil && a.enteredQuit() {
		o = outcome{verdict: run.Submitted}
	}
	o.view = a.view
	// In canonical mode the terminal keeps a line from the agent until its Enter.
	o.unread = o.err != nil && q.Locator != "" && !a.entered && (modes.Canonical || !a.stranded)
	if o.err == nil {
		q.Agent.Submitted()
	} else if a.stranded && q.Agent.Modes().Raw {
		q.Agent.Stranded()
	}
	return o
}

// enteredQuit reports whether the agent read its own command to quit, and Enter.
// A harness leaves that in its box as it exits, so the exit is the only proof.
func (a *attempt) enteredQuit() bool {
	quit := a.Profile.Input.Quit
	return a.entered && quit != "" && strings.TrimSpace(a.job.Text) == quit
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
		return v, nil, errEnding
	}
	if err != nil && errors.Is(context.Cause(j.ctx), errWithdrawn) {
		err = errWithdrawn
	}
	return v, release, err
}

// attempt is one prompt, from its first byte to its verdict.
type attempt struct {
	*Queue
	job *job
	// modes and before are from just before the paste, and view is the latest.
	modes        Modes
	before, view View
	echo         echo
	// release lets a person's keys through again.
	release func()
	// stranded means that some of the text may be in the box.
	stranded bool
	// entered means that the agent has read the end of a line, or reported a prompt.
	entered bool
}

func failed(err error) outcome { return outcome{verdict: run.NotSubmitted, err: err} }

var errUnread = hint.With(errors.New("the agent did not read its input, and what it left unread was withdrawn"), "see what it is doing with belay read")

func (a *attempt) run(ctx context.Context, keys string) outcome {
	if a.Locator == "" {
		if a.Agent.Type(ctx, keys) != nil || a.Agent.Type(ctx, "\r") != nil {
			a.abandon(keys)
			return failed(errUnread)
		}
		return outcome{verdict: run.Sent}
	}
	var err error
	if !a.modes.Paste {
		if keys, err = a.leadingLines(ctx, keys); err != nil {
			return failed(err)
		}
	}
	start, _ := a.Agent.Glance()
	err = errUnread
	if a.Agent.Type(ctx, keys) == nil {
		err = a.awaitEcho(ctx)
	}
	if err == nil && a.Profile.Generic && a.modes.Raw && !a.job.Raw {
		err = a.checkEcho(ctx, strings.TrimSuffix(strings.TrimPrefix(keys, harness.PasteStart), harness.PasteEnd), start.Written)
	}
	if errors.Is(err, errUnread) || err != nil && a.modes.Canonical {
		a.abandon(keys)
		return failed(err)
	}
	if a.stranded = true; err != nil {
		return failed(err)
	}
	return a.prove(ctx)
}

// abandon withdraws what the agent has not read of keys, and closes a paste whose start it has read.
func (a *attempt) abandon(keys string) {
	rest := a.Agent.Withdraw()
	a.Agent.Discard()
	if rest == keys || a.modes.Paste && strings.Contains(rest, harness.PasteStart) {
		return
	}
	if a.stranded = true; a.modes.Paste && a.modes.Raw {
		if rest == "" || !strings.HasSuffix(harness.PasteEnd, rest) {
			rest = harness.PasteEnd
		}
		ctx, cancel := context.WithTimeout(context.Background(), api.LeastProofTime)
		defer cancel()
		_ = a.Agent.Type(ctx, rest)
	}
}

// poll calls done until it says so or ctx ends, more slowly as time passes.
func poll(ctx context.Context, pause time.Duration, done func() bool) bool {
	for ; !done(); pause = min(pause*3/2, 200*time.Millisecond) {
		if ctx.Err() != nil {
			return false
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return true
}

// The first pause of a poll that reads the screen, and of one that asks only the kernel.
const lookPause, kernelPause = 2 * time.Millisecond, 200 * time.Microsecond

// look brings the view up to date. It may come after the agent's end, which a prompt can cause.
func (a *attempt) look(ctx context.Context) bool {
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), api.LeastProofTime)
	defer cancel()
	v, err := a.Agent.Look(last)
	if err == nil {
		a.view = v
	}
	return err == nil
}

// awaitEcho returns once the agent has read the paste and shown it, and Enter is safe.
func (a *attempt) awaitEcho(ctx context.Context) error {
	var read time.Time
	gap := time.Duration(a.Profile.Input.EnterGapMS) * time.Millisecond
	shown := poll(ctx, lookPause, func() bool {
		// Unread is asked first, so that the screen is from after the reading.
		if a.Agent.Unread() || !a.look(ctx) {
			return false
		}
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
		a.echo = findEcho(a.job.Text, a.before.Screen, a.view.Screen)
		whole := endsInput(a.view.Screen, a.job.Text) ||
			a.echo.row >= 0 && previous.Equal(a.view.Screen) && time.Since(a.view.LastOutput) >= echoCalm
		return time.Since(read) >= gap && (a.modes.Canonical || whole || time.Since(read) >= echoPatience)
	})
	switch {
	case a.blocked():
		return errDialog
	case shown && ctx.Err() == nil:
		return nil
	case read.IsZero():
		return errUnread
	}
	return errors.New("the prompt did not appear in the agent's input box, so Enter was not pressed")
}

var errDialog = hint.With(errors.New("a dialog appeared as the prompt was typed, so Enter was not pressed"),
	"look with belay read, and answer with belay keys")

// blocked reports a dialog, but not a prompt that only reads like one as it is echoed.
func (a *attempt) blocked() bool {
	if a.view.DialogComing {
		return true
	}
	return a.view.State == lifecycle.Blocked && (!a.Profile.Generic || !showsTyped(a.view.Screen, a.job.Text))
}
