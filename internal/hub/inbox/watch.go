package inbox

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/participant"
)

// Watch polls until ctx is done or access is lost. It tells polling when each answer is due, and
// what that returns of the poll's error, or nil. An acknowledgement follows a poll, so none is held
// for the pace's Lull while one may fall due.
func (in *Inbox) Watch(ctx context.Context, pace uplink.Pace, polling func(due time.Time) (polled func(error))) {
	var s sweeper
	// The line has reported any loss of access.
	_ = pace.Repeat(ctx, func(hold time.Duration) (news bool, err error) {
		if _, err := in.line.Session(ctx); err != nil {
			return false, err
		}
		if hold > 0 && in.settled() {
			hold = max(hold, pace.Lull)
		}
		polled := polling(time.Now().Add(hold))
		if news, err = in.poll(ctx, hold); ctx.Err() == nil {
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
		if err := in.findPlace(ctx); err != nil {
			return false, err
		}
	}
	events, err := page(ctx, in.line.Once, in.newest, hold)
	if len(events) > 0 {
		in.update(func() {
			if in.newest = last(events); slices.ContainsFunc(events, Event.stirs) {
				in.stirring = in.newest
			}
		})
	} else if err == nil {
		in.acknowledge(ctx)
	}
	return len(events) > 0, err
}

func (in *Inbox) findPlace(ctx context.Context) (err error) {
	in.mu.Lock()
	from := in.Handed
	in.mu.Unlock()
	if from == "" {
		if from, err = in.checkpoint(ctx); err != nil {
			return err
		}
		in.keep(func() { in.Handed, in.Settled, in.acknowledged = from, from, from })
	}
	in.update(func() { in.newest = from })
	close(in.placed)
	return nil
}

// checkpoint finds where another client's acknowledgements left an inbox that
// is new to belay. No route says so, but the unacknowledged events are the last
// ones, and the overview counts them. In doubt it returns the start.
func (in *Inbox) checkpoint(ctx context.Context) (string, error) {
	overview, err := uplink.Decode[struct {
		Cursor  string         `json:"cursor"`
		Pending map[string]int `json:"pending_counts"`
	}](in.line.Once(ctx, participant.Request{Method: http.MethodGet, Path: "/v1/inbox/overview"}))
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
		events, err := page(ctx, in.line.Once, after, 0)
		if err != nil {
			return "", err
		} else if len(events) == 0 {
			break
		}
		for _, e := range events {
			if position(e.Cursor) <= position(overview.Cursor) && e.is("message", "moderation", "task", "forum", "knowledge", "room") {
				counted = append(counted[max(0, len(counted)-pending):], e.Cursor)
			}
		}
		after = last(events)
	}
	return counted[0], nil
}
