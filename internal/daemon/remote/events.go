package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
)

const (
	// The pause between two logins to a host whose events are being read doubles from the first to the longest.
	firstRedialPause   = 250 * time.Millisecond
	longestRedialPause = 30 * time.Second
	// lastEventsTimeout is how long a follower whose context has ended waits for the remaining events.
	lastEventsTimeout = 2 * time.Second
)

// Events implements service.Evidence. After a lost link it asks again from the start, and skips what it has given.
func (s *Service) Events(ctx context.Context, q api.EventQuery, each func(api.Event) error) error {
	sink := &eventSink{each: each, last: map[api.Target]eventPosition{}}
	backoff := wait.Backoff{First: firstRedialPause, Max: longestRedialPause}
	failures := 0
	opened := func() {
		if q.Reached != nil && failures > 0 {
			q.Reached(nil)
		}
		failures = 0
	}
	for {
		err := s.pullEvents(ctx, q, sink.give, opened)
		switch {
		case err == nil || sink.err != nil:
			return err
		case ctx.Err() != nil && q.Follow:
			if failures == 0 {
				s.pullLastEvents(ctx, q, sink)
			}
			return sink.err
		case q.Follow && q.Reached != nil:
			if failures == 0 {
				q.Reached(s.dialer.Describe(err))
			}
		case !errors.Is(err, rpc.ErrLost) || failures == service.MaxReconnects:
			return s.dialer.Describe(err)
		}
		wait.Sleep(ctx, backoff.Pause(failures))
		failures++
	}
}

// pullLastEvents gives the events that remain after ctx has ended, if they come in time.
func (s *Service) pullLastEvents(ctx context.Context, q api.EventQuery, sink *eventSink) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastEventsTimeout)
	defer cancel()
	q.Follow = false
	_ = s.pullEvents(ctx, q, sink.give, func() {})
}

// pullEvents reads one stream of events to its end. It calls opened once the host has accepted the query.
func (s *Service) pullEvents(ctx context.Context, q api.EventQuery, each func(api.Event) error, opened func()) error {
	conn, err := s.Connect(ctx, true)
	if err != nil {
		return err
	}
	id := rand.Text()
	if _, err := callOpenEvents.Call(ctx, conn, api.EventStream{ID: id, Query: q}); err != nil {
		return err
	}
	defer func() { _ = callCloseEvents.Notify(conn, id) }()
	opened()
	for {
		batch, err := callNextEvents.Call(ctx, conn, id)
		if err != nil || len(batch) == 0 {
			return err
		}
		for _, e := range batch {
			if err := each(e); err != nil {
				return err
			}
		}
	}
}

// An eventSink passes each event to the caller once, however often it arrives.
type eventSink struct {
	each func(api.Event) error
	// last holds the latest event given of each run.
	last map[api.Target]eventPosition
	// err is what each last returned.
	err error
}

type eventPosition struct {
	seq  uint64
	time time.Time
}

func (s *eventSink) give(e api.Event) error {
	target := api.Target{Name: e.Agent, Generation: e.Generation}
	// When a name is removed and used again, its sequence numbers start over, but its times are later.
	if last, ok := s.last[target]; ok && e.Seq <= last.seq && !e.Time.After(last.time) {
		return nil
	}
	s.last[target] = eventPosition{seq: e.Seq, time: e.Time}
	s.err = s.each(e)
	return s.err
}
