package inbox

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/tempo"
	"github.com/belay/belay/internal/uplink"
)

const (
	// An agent can be woken wakeBurst times at once, and then once each wakeEvery.
	wakeBurst = 20
	wakeEvery = time.Minute
	// listenerPause is how long after a listen the agent is expected to listen again.
	listenerPause = 3 * time.Second
	// maxFailures makes the longest pause between failed wake-ups about 8 minutes.
	maxFailures = 9
)

// Sleeper is an agent that can be woken with a prompt.
type Sleeper interface {
	// Ready returns once a prompt could be typed, or with an error when ctx is done.
	Ready(ctx context.Context) error
	// Prompt fails unless the text is proved to have gone in. If ctx ends
	// before anything is typed, nothing is.
	Prompt(ctx context.Context, text string) error
}

// Wake gives the agent its messages and tasks whenever it is idle, until ctx is
// done. plain is for a program that is no known harness, and may be a shell.
func (in *Inbox) Wake(ctx context.Context, agent Sleeper, plain bool) {
	for failures := 0; ; {
		var due time.Time
		if !in.until(ctx, func() bool {
			due = in.wakeDue()
			return in.listeners == 0 && position(in.stirring) > position(in.Handed)
		}) {
			return
		}
		if wait := time.Until(due); wait > 0 {
			if !tempo.Sleep(ctx, wait) {
				return
			}
			continue
		}
		if agent.Ready(ctx) != nil {
			return
		}
		err := in.wakeOnce(ctx, agent, plain)
		if err == nil || errors.Is(err, errListening) {
			failures = 0
		} else if tempo.Sleep(ctx, uplink.Backoff(failures, err)) {
			failures = min(failures+1, maxFailures)
		}
		if uplink.Transient(err) {
			failures = min(failures, 2)
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// wakeDue is the first moment for the next wake-up. The caller holds mu.
func (in *Inbox) wakeDue() time.Time {
	// A clock that was set back must not hold the agent asleep.
	if limit := time.Now().Add(wakeBurst * wakeEvery); in.WakesPaid.After(limit) {
		in.WakesPaid = limit
	}
	return later(in.WakesPaid.Add(-(wakeBurst-1)*wakeEvery), in.listened.Add(listenerPause))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

var errListening = errors.New("the agent is listening")

func (in *Inbox) wakeOnce(life context.Context, agent Sleeper, plain bool) (err error) {
	if !in.takeTurn(life) {
		return life.Err()
	}
	defer in.endTurn()
	listening := func() bool { return in.listeners > 0 || time.Since(in.listened) < listenerPause }
	in.mu.Lock()
	from, stirring, busy := in.Handed, in.stirring, listening()
	in.mu.Unlock()
	if busy {
		return errListening
	}
	// A listener that comes before the first key is typed gets the events instead.
	ctx, cancel := context.WithCancelCause(life)
	defer cancel(nil)
	go func() {
		if in.until(ctx, listening) {
			cancel(errListening)
		}
	}()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()

	events, err := in.unhanded(ctx, from, false)
	if len(events) == 0 {
		in.update(func() {
			if err == nil && in.stirring == stirring {
				in.stirring = ""
			}
		})
		return err
	}
	text, n, err := in.compose(ctx, events, plain)
	if err == nil {
		err = agent.Prompt(ctx, text)
	}
	if err == nil {
		in.update(func() { in.WakesPaid = later(in.WakesPaid, time.Now()).Add(wakeEvery) })
		in.hand(life, from, last(events[:n]), nil)
	}
	return err
}
