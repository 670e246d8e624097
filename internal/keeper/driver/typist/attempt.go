package typist

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/observe"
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

// attempt is one prompt, from its first byte to its verdict. It implements [driver.Slot].
type attempt struct {
	agent
	// text and raw are as the sender gave them, and keys are the bytes that type the text.
	text, keys string
	raw        bool
	// modes and before are from just before the paste, and view is the latest.
	modes        Modes
	before, view observe.View
	echo         echo
	// release lets a person's keys through again.
	release func()
	// stranded means that some of the text may be in the box.
	stranded bool
	// entered means that the agent has read the end of a line, or reported a prompt.
	entered bool
}

func (a *attempt) Prepare(text string, raw bool) error {
	modes := a.keyboard.Modes()
	keys, err := Encode(text, modes)
	if err == nil && !raw {
		err = checkTabs(text, modes)
	}
	if err != nil {
		return err
	}
	a.text, a.keys = text, keys
	a.raw = raw
	a.modes = modes
	a.observer.Sending()
	return nil
}

func (a *attempt) Send(life context.Context, timeout time.Duration) driver.Outcome {
	ctx, cancel := context.WithTimeout(life, timeout)
	defer cancel()
	canonical := a.modes.Canonical
	o := a.run(ctx, a.keys)
	if o.Err != nil && life.Err() != nil && a.enteredQuit() {
		o = driver.Outcome{Verdict: run.Submitted}
	}
	o.Seen = seen(a.view)
	// In canonical mode the terminal keeps a line from the agent until its Enter.
	o.Unread = o.Err != nil && a.caps.Screen && !a.entered && (canonical || !a.stranded)
	if o.Err == nil {
		agent := a.agent // a copy, so that the observer does not keep the text alive
		a.observer.Submitted(agent.inputWait)
	} else if a.stranded && a.keyboard.Modes().Raw {
		a.observer.Stranded()
	}
	return o
}

func (a *attempt) Release() { a.release() }

// enteredQuit reports whether the agent read its own command to quit, and Enter.
// A harness leaves that in its box as it exits, so the exit is the only proof.
func (a *attempt) enteredQuit() bool {
	quit := a.profile.Input.Quit
	return a.entered && quit != "" && strings.TrimSpace(a.text) == quit
}

func (a *attempt) run(ctx context.Context, keys string) driver.Outcome {
	if !a.caps.Screen {
		if a.keyboard.Type(ctx, keys) != nil || a.keyboard.Type(ctx, "\r") != nil {
			a.abandon(keys)
			return driver.Failed(driver.ErrUnread)
		}
		return driver.Outcome{Verdict: run.Sent}
	}
	var err error
	if !a.modes.Paste {
		keys, err = a.leadingLines(ctx, keys)
		if err != nil {
			return driver.Failed(err)
		}
	}
	start, _ := a.observer.Glance()
	err = driver.ErrUnread
	if a.keyboard.Type(ctx, keys) == nil {
		err = a.awaitEcho(ctx)
	}
	if err == nil && a.profile.Generic && a.modes.Raw && !a.raw {
		pasted := strings.TrimSuffix(strings.TrimPrefix(keys, harness.PasteStart), harness.PasteEnd)
		err = a.checkEcho(ctx, pasted, start.Written)
	}
	if errors.Is(err, driver.ErrUnread) || err != nil && a.modes.Canonical {
		a.abandon(keys)
		return driver.Failed(err)
	}
	a.stranded = true
	if err != nil {
		return driver.Failed(err)
	}
	return a.prove(ctx)
}

// abandon withdraws what the agent has not read of keys, and closes a paste whose start it has read.
func (a *attempt) abandon(keys string) {
	rest := a.keyboard.Withdraw()
	a.keyboard.Discard()
	if rest == keys || a.modes.Paste && strings.Contains(rest, harness.PasteStart) {
		return
	}
	a.stranded = true
	if a.modes.Paste && a.modes.Raw {
		if rest == "" || !strings.HasSuffix(harness.PasteEnd, rest) {
			rest = harness.PasteEnd
		}
		ctx, cancel := context.WithTimeout(context.Background(), api.LeastProofTime)
		defer cancel()
		_ = a.keyboard.Type(ctx, rest)
	}
}

// poll calls done until it says so or ctx ends, more slowly as time passes.
func poll(ctx context.Context, firstPause time.Duration, done func() bool) bool {
	backoff := wait.Backoff{First: firstPause, Max: 200 * time.Millisecond, Factor: 1.5}
	for !done() {
		if ctx.Err() != nil {
			return false
		}
		backoff.Sleep(ctx) // done is asked once more, even if ctx ends
	}
	return true
}

// The first pause of a poll that reads the screen, and of one that asks only the kernel.
const lookPause, kernelPause = 2 * time.Millisecond, 200 * time.Microsecond

// look brings the view up to date. It may come after the agent's end, which a prompt can cause.
func (a *attempt) look(ctx context.Context) bool {
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), api.LeastProofTime)
	defer cancel()
	v, err := a.observer.Look(last)
	if err == nil {
		a.view = v
	}
	return err == nil
}

// awaitEcho returns once the agent has read the paste and shown it, and Enter is safe.
func (a *attempt) awaitEcho(ctx context.Context) error {
	var read time.Time
	gap := time.Duration(a.profile.Input.EnterGapMS) * time.Millisecond
	shown := poll(ctx, lookPause, func() bool {
		// Unread is asked first, so that the screen is from after the reading.
		if a.keyboard.Unread() || !a.look(ctx) {
			return false
		}
		if read.IsZero() {
			read = time.Now()
		}
		if a.blocked() {
			return true
		}
		if !a.profile.Generic {
			draft, _ := a.harness.Draft(a.view.Screen)
			return draft != "" && time.Since(read) >= gap
		}
		previous := a.echo.screen
		a.echo = findEcho(a.text, a.before.Screen, a.view.Screen)
		whole := endsInput(a.view.Screen, a.text) ||
			a.echo.row >= 0 && previous.Equal(a.view.Screen) && time.Since(a.view.LastOutput) >= echoCalm
		return time.Since(read) >= gap && (a.modes.Canonical || whole || time.Since(read) >= echoPatience)
	})
	switch {
	case a.blocked():
		return errDialog
	case shown && ctx.Err() == nil:
		return nil
	case read.IsZero():
		return driver.ErrUnread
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
	return a.view.State == lifecycle.Blocked && (!a.profile.Generic || !showsTyped(a.view.Screen, a.text))
}
