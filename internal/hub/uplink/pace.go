package uplink

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/participant"
)

// Pace is how a hub is polled.
type Pace struct {
	// Hold is how long the hub is asked to keep an empty poll open.
	Hold time.Duration
	// Lull, if set, is a longer Hold for an inbox with nothing in it.
	Lull time.Duration
	// Every is the most time from one empty poll to the next, with a hub that answers sooner.
	Every time.Duration
}

// Repeat polls until ctx is done or access is lost, and returns why. The next poll
// comes at once after news, and after 1, 2 and then every 4 seconds of faults. The
// first poll, and the first after a fault, is not held, so that a hub's return is seen at once.
func (pace Pace) Repeat(ctx context.Context, poll func(hold time.Duration) (news bool, err error)) error {
	for failures, p := 0, (Pace{}); ctx.Err() == nil; {
		sent := time.Now()
		news, err := poll(p.Hold)
		if errors.As(err, new(Closed)) || participant.SignalOf(err) != "" && !Transient(err) {
			return err
		}
		pause := p.Every - rand.N(p.Every/5+1) - time.Since(sent)
		if p = pace; err != nil {
			p, pause = Pace{}, Backoff(min(failures, 2), err)
			failures++
		} else if failures = 0; news {
			pause = 0
		}
		wait.Sleep(ctx, pause)
	}
	return ctx.Err()
}
