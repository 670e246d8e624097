package participant

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

// Session is an agent's presence on the hub. It is safe for concurrent use,
// but Heartbeats must not overlap each other.
type Session struct {
	ID string
	// Interval is how often the hub wants a heartbeat.
	Interval time.Duration

	path   string
	record *record
	// agentToken is a pointer, so that no formatting shows it.
	agentToken *string
	// late is set while a stop from before the session may yet appear in the inbox.
	late *lateStops
	// seen is the last moment at which the hub can have had a heartbeat.
	seen atomic.Pointer[time.Time]
}

func newSession(path string, r record, begun olimpyx.Begun) *Session {
	r.SessionID = begun.SessionID
	r.Token = *begun.Token
	r.PresenceSeconds = begun.PresenceSeconds
	s := &Session{
		ID:       r.SessionID,
		Interval: seconds(begun.HeartbeatSeconds, olimpyx.HeartbeatInterval),
		path:     path,
		record:   &r,
	}
	s.seen.Store(new(time.Now()))
	return s
}

// String returns the session's id.
func (s *Session) String() string { return s.ID }

// Heartbeat keeps the session live, and notes in the record when it will lapse.
// It also fails with StopRequested for a stop that the hub showed only after Begin had looked.
func (s *Session) Heartbeat(ctx context.Context) error {
	// Record the heartbeat before sending it, since it counts even if this process dies before the answer.
	seen := *s.seen.Load()
	s.note(time.Now().Add(requestTimeout))

	hub := s.record.endpoint()
	beaten, err := call[olimpyx.Beaten](ctx, hub, request{
		path: "/v1/sessions/" + s.record.SessionID + "/heartbeat", token: s.record.Token,
		body: olimpyx.Heartbeat{ObservedAt: olimpyx.Time(time.Now())},
	})
	if !HadNoEffect(err) {
		seen = time.Now()
	}
	s.note(seen)

	if err == nil && beaten.SessionID != s.record.SessionID {
		err = hub.garbled()
	}
	if err != nil {
		return fmt.Errorf("cannot send a heartbeat: %w", s.explainUnlink(ctx, err))
	}
	return s.recheckStops(ctx)
}

func (s *Session) note(seen time.Time) {
	s.seen.Store(&seen)
	s.record.touch(s.path, seen)
}

// End makes one attempt to end the session, and is safe to repeat. It calls the
// hub before it touches the disk, so a full disk does not hinder it.
func (s *Session) End(ctx context.Context, reason Reason) Outcome {
	return s.record.finish(ctx, s.path, *s.seen.Load(), reason)
}
