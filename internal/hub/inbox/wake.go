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

// The errors of a Sleeper's Prompt that typed something.
var (
	// ErrUnread means that the text was taken back before the agent read any of it.
	ErrUnread = errors.New("the agent did not read the prompt")
	// ErrUnproved means that the agent has read some of the text, and so may have acted on it.
	ErrUnproved = errors.New("the prompt may or may not have gone in")
)

// Sleeper is an agent that can be woken with a prompt.
type Sleeper interface {
	// Ready returns once a prompt could be typed, or with an error when ctx is done.
	Ready(ctx context.Context) error
	// Prompt fails unless the text is proved to have gone in. If ctx ends before anything
	// is typed, nothing is. Any error but ErrUnread and ErrUnproved means that nothing was.
	Prompt(ctx context.Context, text string) error
}

// Wake gives the agent its messages and tasks whenever it is idle, until ctx is
// done. plain is for a program that is no known harness, and may be a shell.
func (in *Inbox) Wake(ctx context.Context, agent Sleeper, plain bool) {
	for failures := 0; ; {
		var due time.Time
		if !in.until(ctx, func() bool {
			due = in.wakeDue()
			return in.listeners == 0 && position(in.stirring) > position(in.typedUpTo())
		}) {
			return
		}
		if await := time.Until(due); await > 0 {
			if !wait.Sleep(ctx, await) {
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
	handed, from, stirring, busy := in.Handed, in.typedUpTo(), in.stirring, listening()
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
	f := frame{plain: plain}
	if from != handed {
		f.missedAfter = handed
	}
	text, n, err := in.compose(ctx, events, f)
	if err != nil {
		return err
	}
	reached := last(events[:n])
	in.keep(func() { in.countTry(from, reached) }) // before the typing, so that a crash counts too
	err = agent.Prompt(ctx, text)
	in.settleTry(life, handed, reached, err)
	return err
}

// typedUpTo returns the cursor after which the next prompt starts. The caller holds mu.
func (p *place) typedUpTo() string {
	from := p.Handed
	if position(p.Typed) > position(from) {
		from = p.Typed
	}
	if p.Tries >= maxTries && position(p.Tried) > position(from) {
		from = p.Tried
	}
	return from
}

// countTry notes that the events between two cursors are about to be typed. The caller holds mu.
func (p *place) countTry(from, reached string) {
	if position(p.Tried) <= position(from) {
		p.Typed, p.Tried, p.Tries = from, reached, 0
	}
	p.Tries++
}

// settleTry notes what came of a prompt with the events up to reached.
func (in *Inbox) settleTry(life context.Context, handed, reached string, err error) {
	pay := func() { in.WakesPaid = later(in.WakesPaid, time.Now()).Add(wakeEvery) }
	switch {
	case err == nil:
		in.update(pay)
		in.hand(life, handed, reached, nil)
	case errors.Is(err, ErrUnproved) && life.Err() == nil:
		in.keep(func() {
			pay()
			in.Typed = reached
		})
	case errors.Is(err, ErrUnproved), errors.Is(err, ErrUnread):
		// The agent never had the text, or has ended with it, so the try stands and another may follow.
	default:
		in.keep(func() { in.Tries-- })
	}
}
