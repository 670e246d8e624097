package inbox

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/belay/belay/internal/uplink"
	"github.com/belay/belay/participant"
)

// Pace is how an inbox is polled.
type Pace struct {
	// Hold is how long the hub is asked to keep an empty poll open.
	Hold time.Duration
	// Every is the most time from one empty poll to the next, with a hub that answers sooner.
	Every time.Duration
}

// Watch polls until ctx is done. It tells polling when each answer is due, and
// what that returns of the poll's error, or nil.
func (in *Inbox) Watch(ctx context.Context, pace Pace, polling func(due time.Time) (polled func(error))) {
	// After a fault the hub is not asked to hold a poll, so that its return is seen at once.
	for failures, sound := 0, false; ; {
		if _, err := in.line.Session(ctx); err != nil {
			return
		}
		p, sent := pace, time.Now()
		if !sound {
			p = Pace{}
		}
		polled := polling(sent.Add(p.Hold))
		news, err := in.poll(ctx, p.Hold)
		if ctx.Err() != nil {
			return
		}
		polled(err)
		pause := p.Every - rand.N(p.Every/5+1) - time.Since(sent)
		if sound = err == nil; !sound {
			pause = uplink.Backoff(min(failures, 2), err)
			failures++
		} else if failures = 0; news {
			pause = 0
		}
		if !uplink.Sleep(ctx, pause) {
			return
		}
	}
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
		in.keep(func() { in.Handed, in.acknowledged = from, from })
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
