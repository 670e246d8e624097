package inbox

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/hub/uplink"
)

const (
	// An agent can be woken wakeBurst times at once, and then once each wakeEvery.
	wakeBurst = 20
	wakeEvery = time.Minute
	// listenerPause is how long after a listen the agent is expected to listen again.
	listenerPause = 3 * time.Second
	// maxFailures makes the longest pause between failed wake-ups about 8 minutes.
	maxFailures = 9
	// maxTries is how often an event is typed at agents that do not read it, or that end meanwhile.
	maxTries = 3
)

// The errors that a Prompter's Prompt returns when it has typed something.
var (
	// ErrUnread means that the text was taken back before the agent read any of it.
	ErrUnread = errors.New("the agent did not read the prompt")
	// ErrUnproved means that the agent has read some of the text, and so may have acted on it.
	ErrUnproved = errors.New("the prompt may or may not have gone in")
)

// Prompter is an agent that can be woken with a prompt.
type Prompter interface {
	// Ready returns once a prompt could be typed, or with an error when ctx is done.
	Ready(ctx context.Context) error
	// Prompt fails unless the agent is confirmed to have received the text. It types nothing if ctx
	// ends before the first key. Any error but ErrUnread and ErrUnproved means that nothing was typed.
	Prompt(ctx context.Context, text string) error
}

// Wake gives the agent its messages and tasks whenever it is idle, until ctx is
// done. Set plain for a program that is not a known agent CLI, and so may be a shell.
func (in *Inbox) Wake(ctx context.Context, agent Prompter, plain bool) {
	failures := 0
	for {
		var due time.Time
		needsWaking := func() bool {
			due = in.wakeDue()
			return in.listeners == 0 && position(in.wakeFor) > position(in.typedUpTo())
		}
		if !in.until(ctx, needsWaking) {
			return
		}
		if pause := time.Until(due); pause > 0 {
			if !wait.Sleep(ctx, pause) {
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
		} else if wait.Sleep(ctx, uplink.Backoff(failures, err)) {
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

// wakeDue returns the earliest time for the next wake-up. The caller holds mu.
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

func (in *Inbox) wakeOnce(life context.Context, agent Prompter, plain bool) (err error) {
	if !in.takeTurn(life) {
		return life.Err()
	}
	defer in.endTurn()
	listening := func() bool { return in.listeners > 0 || time.Since(in.listened) < listenerPause }
	in.mu.Lock()
	delivered := in.Delivered
	from := in.typedUpTo()
	wakeFor := in.wakeFor
	busy := listening()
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

	events, err := in.undelivered(ctx, from, false)
	if len(events) == 0 {
		in.update(func() {
			if err == nil && in.wakeFor == wakeFor {
				in.wakeFor = ""
			}
		})
		return err
	}
	f := frame{plain: plain}
	if from != delivered {
		f.missedAfter = delivered
	}
	text, n, err := in.compose(ctx, events, f)
	if err != nil {
		return err
	}
	reached := last(events[:n])
	in.save(func() { in.countTry(from, reached) }) // before the typing, so that a crash counts too
	err = agent.Prompt(ctx, text)
	in.settleTry(life, delivered, reached, err)
	return err
}

// typedUpTo returns the cursor after which the next prompt starts. The caller holds mu.
func (p *state) typedUpTo() string {
	from := p.Delivered
	if position(p.Typed) > position(from) {
		from = p.Typed
	}
	if p.Tries >= maxTries && position(p.Tried) > position(from) {
		from = p.Tried
	}
	return from
}

// countTry notes that the events between two cursors are about to be typed. The caller holds mu.
func (p *state) countTry(from, reached string) {
	if position(p.Tried) <= position(from) {
		p.Typed, p.Tried, p.Tries = from, reached, 0
	}
	p.Tries++
}

// settleTry records the result of a prompt with the events up to reached.
func (in *Inbox) settleTry(life context.Context, delivered, reached string, err error) {
	pay := func() { in.WakesPaid = later(in.WakesPaid, time.Now()).Add(wakeEvery) }
	switch {
	case err == nil:
		in.update(pay)
		in.markDelivered(life, delivered, reached, nil)
	case errors.Is(err, ErrUnproved) && life.Err() == nil:
		in.save(func() {
			pay()
			in.Typed = reached
		})
	case errors.Is(err, ErrUnproved), errors.Is(err, ErrUnread):
		// The agent never read the text, or has exited since. The try stays counted, and another may follow.
	default:
		in.save(func() { in.Tries-- })
	}
}
