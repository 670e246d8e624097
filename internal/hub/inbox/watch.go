package inbox

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/participant"
)

// Watch polls until ctx is done or access is lost. Before each poll it calls polling with the time
// at which the answer is due. Afterwards it passes the poll's error, or nil, to the function that
// polling returned. Acknowledgements are sent after a poll, so Watch uses the pace's longer
// IdleHold only when there is nothing to acknowledge.
func (in *Inbox) Watch(ctx context.Context, pace uplink.Pace, polling func(due time.Time) (polled func(error))) {
	var s sweeper
	// The error can be dropped: the connection has already reported any loss of access.
	_ = pace.Repeat(ctx, func(hold time.Duration) (news bool, err error) {
		if _, err := in.conn.Session(ctx); err != nil {
			return false, err
		}
		if hold > 0 && in.settled() {
			hold = max(hold, pace.IdleHold)
		}
		polled := polling(time.Now().Add(hold))
		news, err = in.poll(ctx, hold)
		if ctx.Err() == nil {
			polled(err)
		}
		if news {
			s.newsAt = time.Now()
		} else if err == nil {
			in.sweep(ctx, &s)
		}
		return news, err
	})
}

func (in *Inbox) settled() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.newest == in.acknowledged || in.newest == start
}

func (in *Inbox) poll(ctx context.Context, hold time.Duration) (news bool, err error) {
	// Only Watch writes newest.
	if in.newest == "" {
		if err := in.findStart(ctx); err != nil {
			return false, err
		}
	}
	events, err := page(ctx, in.conn.Once, in.newest, hold)
	if len(events) > 0 {
		in.update(func() {
			in.newest = last(events)
			if slices.ContainsFunc(events, Event.wakes) {
				in.wakeFor = in.newest
			}
		})
	} else if err == nil {
		in.acknowledge(ctx)
	}
	return len(events) > 0, err
}

func (in *Inbox) findStart(ctx context.Context) (err error) {
	in.mu.Lock()
	from := in.Delivered
	in.mu.Unlock()
	if from == "" {
		from, err = in.checkpoint(ctx)
		if err != nil {
			return err
		}
		in.save(func() { in.Delivered, in.Settled, in.acknowledged = from, from, from })
	}
	in.update(func() { in.newest = from })
	close(in.started)
	return nil
}

// checkpoint finds how far another client had acknowledged an inbox that is new to belay.
// No route gives that cursor, but the overview counts the unacknowledged events, and
// they are the last ones. If the count cannot be trusted, checkpoint returns the start.
func (in *Inbox) checkpoint(ctx context.Context) (string, error) {
	overview, err := uplink.Decode[struct {
		Cursor  string         `json:"cursor"`
		Pending map[string]int `json:"pending_counts"`
	}](in.conn.Once(ctx, participant.Request{Method: http.MethodGet, Path: "/v1/inbox/overview"}))
	if uplink.Transient(err) || participant.SignalOf(err) != "" || ctx.Err() != nil {
		return "", err
	}
	pending := 0
	for _, n := range overview.Pending {
		pending += max(n, 0)
	}
	// The hub counts among 100 events at most, so a high count may be short.
	if len(overview.Pending) == 0 || pending > pageSize/2 {
		return start, nil
	}
	counted := []string{start}
	for after := start; position(after) < position(overview.Cursor); {
		events, err := page(ctx, in.conn.Once, after, 0)
		if err != nil {
			return "", err
		}
		if len(events) == 0 {
			break
		}
		for _, e := range events {
			isCounted := e.is("message", "moderation", "task", "forum", "knowledge", "room")
			if isCounted && position(e.Cursor) <= position(overview.Cursor) {
				counted = append(counted[max(0, len(counted)-pending):], e.Cursor)
			}
		}
		after = last(events)
	}
	return counted[0], nil
}
