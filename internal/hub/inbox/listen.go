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
	// Cursor is the cursor of the last event. With no events, it is the cursor that Listen started from.
	Cursor string
	// Settle must be called once, with whether the agent has the events.
	Settle func(taken bool)
}

// startTimeout is how long a listener waits for the first poll of a run.
const startTimeout = 15 * time.Second

// Listen returns the next events, or none once wait has passed. If after is set it reads
// from that cursor, and any events that this skips are still delivered later.
// No wake-up starts while Listen waits.
func (in *Inbox) Listen(ctx context.Context, after string, wait time.Duration) (Batch, error) {
	if after != "" && position(after) < 0 {
		return Batch{}, errors.New("--after takes a cursor, such as the next_cursor of an earlier answer")
	}
	ctx, unbind := in.conn.Bind(ctx)
	defer unbind()
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	in.update(func() { in.listeners++ })
	defer in.update(func() {
		in.listeners--
		in.listened = time.Now()
	})
	select {
	case <-in.started:
	case <-time.After(max(wait, startTimeout)):
		return Batch{}, uplink.ErrNoSession
	case <-ctx.Done():
	}
	for in.takeTurn(ctx) {
		in.mu.Lock()
		seen, rewinds := in.newest, in.rewinds
		in.mu.Unlock()
		from := cmp.Or(after, in.Cursor())
		events, err := in.undelivered(ctx, from, after != "")
		if len(events) > 0 {
			return Batch{events, last(events), func(taken bool) {
				defer in.endTurn()
				if taken {
					in.markDelivered(ctx, from, last(events), events)
				}
			}}, nil
		}
		in.endTurn()
		if err != nil {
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
