package presence

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/rules"
	"github.com/belay/belay/participant"
)

// outage is the time for which a stop signal could not have been seen.
type outage struct {
	changed chan struct{}

	mu sync.Mutex
	// since is zero if no answer is owed, and may lie ahead.
	since time.Time
	cause error
}

var errSilent = errors.New("it does not answer")

// note takes the outcome of a call whose answer was due then.
func (o *outage) note(due time.Time, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case err == nil || participant.SignalOf(err) != "":
		o.since = time.Time{}
	case o.since.IsZero() || due.Before(o.since):
		o.since, o.cause = due, err
	case !errors.Is(err, errSilent):
		o.cause = err
	}
	wait.Nudge(o.changed)
}

// polling counts a poll as failed until it is answered, so that a hub that hangs is an outage too.
func (o *outage) polling(due time.Time) (polled func(error)) {
	o.note(due, errSilent)
	return func(err error) { o.note(time.Now(), err) }
}

// AwaitOutage returns an error once the hub has been out of reach for longer than the policy allows.
// It returns nil when ctx is done.
func (p *Presence) AwaitOutage(ctx context.Context, policy rules.Source) error {
	o := &p.outage
	for ctx.Err() == nil {
		current, changed := policy()
		limit := current.Limits.HubOutage
		o.mu.Lock()
		since, cause := o.since, o.cause
		o.mu.Unlock()
		var due <-chan time.Time
		if limit.Duration > 0 && !since.IsZero() {
			left := limit.Duration - time.Since(since)
			if left <= 0 {
				return fmt.Errorf("its hub was out of reach for its hub_outage limit of %s: %w", limit, cause)
			}
			due = time.After(left)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-o.changed:
		case <-due:
		}
	}
	return nil
}
