package inbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/hub/uplink"
)

// A Batch is the answer to Listen. Until Settle, nobody else gets its events.
type Batch struct {
	Events []Event
	// Cursor is the last event's, or with none the one that was listened after.
	Cursor string
	// Settle must be called once, with whether the agent has the events.
	Settle func(taken bool)
}

// placeTimeout is how long a listener waits for the first poll of a run.
const placeTimeout = 15 * time.Second

// Listen returns the next events, or none once wait has passed. It reads after
// the cursor given, if there is one, but events that this skips stay due. No
// wake-up starts while it waits.
func (in *Inbox) Listen(ctx context.Context, after string, wait time.Duration) (Batch, error) {
	if after != "" && position(after) < 0 {
		return Batch{}, errors.New("--after takes a cursor, such as the next_cursor of an earlier answer")
	}
	ctx, unbind := in.line.Bind(ctx)
	defer unbind()
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	in.update(func() { in.listeners++ })
	defer in.update(func() { in.listeners, in.listened = in.listeners-1, time.Now() })
	select {
	case <-in.placed:
	case <-time.After(max(wait, placeTimeout)):
		return Batch{}, uplink.ErrNoSession
	case <-ctx.Done():
	}
	for in.takeTurn(ctx) {
		in.mu.Lock()
		seen, rewinds := in.newest, in.rewinds
		in.mu.Unlock()
		from := cmp.Or(after, in.Cursor())
		events, err := in.unhanded(ctx, from, after != "")
		if len(events) > 0 {
			return Batch{events, last(events), func(taken bool) {
				defer in.endTurn()
				if taken {
					in.hand(ctx, from, last(events), events)
				}
			}}, nil
		}
		if in.endTurn(); err != nil {
			return Batch{}, err
		}
		news := func() bool { return in.newest != seen || in.rewinds != rewinds }
		if !in.until(waiting, news) && ctx.Err() == nil {
			return Batch{[]Event{}, cmp.Or(after, in.Cursor()), func(bool) {}}, nil
		}
	}
	return Batch{}, context.Cause(ctx)
}

func (in *Inbox) takeTurn(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case in.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (in *Inbox) endTurn() { <-in.turn }
