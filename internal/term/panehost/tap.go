package panehost

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/term/paneproto"
)

const (
	historyLimit = 32 << 10 // what tap.open can tell of the past
	tapLimit     = 1 << 20  // what a tap holds for its reader
	eventCost    = 128      // counted for each event, beyond its bytes
	maxTaps      = 64
)

// A backlog holds the newest events that fit its limit.
type backlog struct {
	ready chan struct{}
	limit int

	mu      sync.Mutex
	events  []paneproto.Event
	size    int
	dropped paneproto.Event // a Gap, with the Seq of the last that was dropped
}

func newBacklog(limit int) *backlog { return &backlog{limit: limit, ready: make(chan struct{}, 1)} }

func (b *backlog) push(e paneproto.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.events = append(b.events, e)
	b.size += len(e.Bytes) + eventCost
	for b.size > b.limit {
		old := b.events[0]
		b.events[0] = paneproto.Event{}
		b.events = b.events[1:]
		b.size -= len(old.Bytes) + eventCost
		b.dropped = paneproto.Event{Seq: old.Seq, Kind: paneproto.Gap, Session: old.Session}
	}
	wait.Nudge(b.ready)
}

// list copies the events. The caller holds b.mu, or the lock of the only writer.
func (b *backlog) list() []paneproto.Event {
	events := []paneproto.Event{}
	if b.dropped.Kind != "" {
		events = append(events, b.dropped)
	}
	return append(events, b.events...)
}

func (b *backlog) take() []paneproto.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	events := b.list()
	b.events = nil
	b.size = 0
	b.dropped = paneproto.Event{}
	return events
}

// publish hands a pane's output to the session's recordings and followers.
func (s *session) publish(pane, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.recordings {
		if r.PaneID == nil || *r.PaneID == pane {
			r.add(func() error { return r.cast.Output(text) })
		}
	}
	s.seq++
	e := paneproto.Event{Seq: s.seq, Kind: paneproto.Output, Session: s.name, PaneID: pane, Bytes: text}
	s.history.push(e)
	for b, followed := range s.followers {
		if followed == "" || followed == pane {
			b.push(e)
		}
	}
}

func (s *session) follow(pane string) *backlog {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := newBacklog(tapLimit)
	s.followers[b] = pane
	return b
}

func (s *session) unfollow(b *backlog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.followers, b)
}

func (s *session) openTap(p paneproto.Params) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.taps) >= maxTaps {
		return nil, errors.New("cannot open a tap: the session has too many")
	}
	id := s.nextID("tap")
	b := newBacklog(tapLimit)
	s.taps[id] = b
	s.followers[b] = p.PaneID
	past := slices.DeleteFunc(s.history.list(), func(e paneproto.Event) bool {
		return p.PaneID != "" && e.Kind == paneproto.Output && e.PaneID != p.PaneID
	})
	pressure := paneproto.BackPressure{
		MaxPendingEvents: tapLimit / eventCost,
		Local:            "drop_oldest",
		Remote:           "drop_oldest",
		Ordering:         "monotonic_seq_per_session",
	}
	return paneproto.Tap{Session: s.name, TapID: id, PaneID: p.PaneID, Events: past, BackPressure: pressure}, nil
}

func (s *session) closeTap(p paneproto.Params) (any, error) {
	if p.TapID == "" {
		return nil, paneproto.Refuse(paneproto.MissingTap, "tap_id is missing")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.taps[p.TapID]
	if b == nil {
		return nil, paneproto.Refuse(paneproto.TapNotFound, p.TapID)
	}
	pane := s.followers[b]
	delete(s.taps, p.TapID)
	delete(s.followers, b)
	return paneproto.Tap{Session: s.name, TapID: p.TapID, PaneID: pane, State: "closed", Events: b.take()}, nil
}

// streamTap sends events as they come, until the pane's process or the session ends.
func (s *session) streamTap(p paneproto.Params) (any, error) {
	ended := s.ended
	if p.PaneID != "" {
		pn, err := s.pane(p.PaneID)
		if err != nil {
			return nil, err
		}
		ended = pn.ended
	}
	b := s.follow(p.PaneID)
	return stream(func(ctx context.Context, in io.Reader, out io.Writer) {
		defer s.unfollow(b)
		ctx = s.host.untilHangUp(ctx, func() { _, _ = io.Copy(io.Discard, in) })
		enc := json.NewEncoder(out)
		for last := false; !last; {
			select {
			case <-b.ready:
			case <-ended:
				last = true
			case <-ctx.Done():
				return
			}
			for _, e := range b.take() {
				if enc.Encode(e) != nil {
					return
				}
			}
		}
	}), nil
}
