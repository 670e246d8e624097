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
	// IdleHold, if set, replaces Hold while the inbox is empty. It is longer.
	IdleHold time.Duration
	// Every is the longest time between two empty polls, for a hub that answers before Hold is over.
	Every time.Duration
}

// Repeat polls until ctx is done or access is lost, and returns why. After news it polls again
// at once. After failures it pauses for 1, 2 and then always 4 seconds. The first poll, and the
// first after a failure, is not held open, so that a hub that is back is noticed at once.
func (pace Pace) Repeat(ctx context.Context, poll func(hold time.Duration) (news bool, err error)) error {
	var current Pace // zero for the first poll, and after a failure
	failures := 0
	for ctx.Err() == nil {
		sent := time.Now()
		news, err := poll(current.Hold)
		if errors.As(err, new(Closed)) || participant.SignalOf(err) != "" && !Transient(err) {
			return err
		}
		if err != nil {
			wait.Sleep(ctx, Backoff(min(failures, 2), err))
			failures++
			current = Pace{}
			continue
		}
		if !news {
			jitter := rand.N(current.Every/5 + 1)
			wait.Sleep(ctx, current.Every-jitter-time.Since(sent))
		}
		failures = 0
		current = pace
	}
	return ctx.Err()
}
