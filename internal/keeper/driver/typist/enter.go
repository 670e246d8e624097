package typist

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

const (
	// ackPatience is how long a hook may lag the screen.
	ackPatience = 3 * time.Second
	// firstRetry is the wait before Enter is pressed again. It doubles, up to maxEnters.
	firstRetry = 500 * time.Millisecond
	maxEnters  = 4
	// enterPatience is how long an Enter may lie unread, where it would answer whatever is asked next.
	enterPatience = 100 * time.Millisecond
	// screenLag is how long output may take to reach the substrate's screen.
	screenLag = 50 * time.Millisecond
)

// enter types text that ends a line, and reports whether the agent read the
// ending. If it does not do so soon, that is withdrawn.
func (a *attempt) enter(ctx context.Context, text string, patience time.Duration) (read bool) {
	// Once begun this is seen through, so that nothing is left behind at the timeout.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience+api.LeastProofTime)
	defer cancel()
	if a.keyboard.Type(ctx, text) == nil {
		due := time.Now().Add(patience)
		var rest string
		poll(ctx, kernelPause, func() bool {
			read = !a.keyboard.Unread()
			if !read && time.Now().After(due) {
				rest = a.keyboard.Withdraw()
			}
			return read || rest != ""
		})
		// What follows the line's ending is the terminal's answer to a query.
		i := strings.IndexAny(rest, "\r\n")
		if answer := rest[i+1:]; answer != "" && len(text) == 1 {
			_ = a.keyboard.Type(ctx, answer)
			a.entered = a.entered || i < 0
			return i < 0
		}
	}
	if !read {
		a.keyboard.Discard()
	}
	a.entered = a.entered || read
	return read
}

// box says what the screen shows of the prompt after Enter. It may show neither.
func (a *attempt) box() (waiting, left bool) {
	switch draft, found := a.harness.Draft(a.view.Screen); {
	case !a.profile.Generic:
		// A dialog that stands after Enter was read is not what read it.
		movedOn := a.view.State == lifecycle.Working || a.view.State == lifecycle.Blocked
		return draft != "", draft == "" && (found || movedOn)
	case a.modes.Canonical:
		return false, true // the terminal's line buffer is the box, and it has been read
	case a.keyboard.Modes() != a.modes:
		return false, true // a line editor gives the terminal back only when it is done
	}
	return a.echo.inBox(a.view.Screen), a.echo.left(a.view.Screen)
}

// again presses Enter if the agent is waiting for a key, with the text in its
// box and nothing else in the way. It reports whether the agent read one.
func (a *attempt) again(ctx context.Context, entered bool) bool {
	release, err := a.keyboard.Hold(ctx)
	if err != nil {
		return false
	}
	defer release()
	if !a.profile.Input.Polls && !a.keyboard.Listening() || a.keyboard.Unread() || !a.look(ctx) {
		return false
	}
	v := a.view
	waiting, _ := a.box()
	// A program that shows no input has it still if it never read an Enter and nothing has moved.
	waiting = waiting || !entered && a.profile.Generic && v.Screen.Equal(a.echo.screen)
	calm := v.State == lifecycle.Idle || v.State == lifecycle.Blocked && !a.blocked()
	return waiting && calm && v.Acks == a.before.Acks && v.LastKey.Equal(a.before.LastKey) &&
		time.Since(v.LastOutput) >= screenLag && a.enter(ctx, "\r", enterPatience)
}

// prove presses Enter, and finds out what came of it.
func (a *attempt) prove(ctx context.Context) driver.Outcome {
	enters := 0
	patience := enterPatience
	if a.modes.Canonical {
		patience = api.LeastProofTime // the text would be withdrawn with it
	}
	if a.enter(ctx, "\r", patience) {
		enters++
	} else if a.modes.Canonical {
		return driver.Failed(driver.ErrUnread)
	}
	a.release()
	var gone time.Time
	pressed := time.Now()
	poll(ctx, lookPause, func() bool {
		if !a.look(ctx) {
			return false
		}
		waiting, left := a.box()
		switch {
		case a.view.Acks != a.before.Acks:
			return true
		case enters > 0 && left && gone.IsZero():
			gone = time.Now()
		case !gone.IsZero() || ctx.Err() != nil || enters > 0 && time.Since(pressed) < firstRetry<<(enters-1):
		case enters == maxEnters || !waiting && a.blocked():
			return true
		case (waiting || enters == 0) && a.again(ctx, enters > 0):
			enters++
			pressed = time.Now()
		}
		return !gone.IsZero() && (!a.profile.Input.Acks || time.Since(gone) >= ackPatience)
	})
	return a.verdict(enters > 0, !gone.IsZero())
}

func (a *attempt) verdict(entered, gone bool) driver.Outcome {
	acked := a.view.Acks != a.before.Acks
	a.stranded = !acked && !gone
	a.entered = a.entered || acked
	switch waiting, _ := a.box(); {
	case acked && a.harness.Same(a.text, a.view.Ack):
		return driver.Outcome{Verdict: run.Acknowledged, Method: "harness_hook"}
	case acked:
		const different = "the agent took a different text: %d bytes, where %d were sent"
		o := driver.Failed(fmt.Errorf(different, len(a.view.Ack), len(a.text)))
		o.Method = "harness_hook"
		return o
	case gone && a.modes.Canonical && a.profile.Generic:
		return driver.Outcome{Verdict: run.Submitted, Method: "line_read"}
	case gone:
		return driver.Outcome{Verdict: run.Submitted}
	case !entered:
		err := errors.New("the agent read the prompt and then stopped reading, so Enter was withdrawn")
		return driver.Failed(hint.With(err, "look with belay read, and "+clearHint))
	case waiting:
		err := errors.New("the prompt is still in the agent's input box after Enter")
		return driver.Failed(hint.With(err, clearHint))
	}
	err := errors.New("the agent read the prompt and Enter, but its screen does not show that it took it")
	return driver.Failed(hint.With(err, "look with belay read; if it is in the box, "+clearHint))
}
