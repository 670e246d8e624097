package run

import (
	"cmp"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
)

// SessionState is what is known of a run's latest session.
type SessionState string

// The states of a session.
const (
	SessionOpen SessionState = "open"
	// SessionUnconfirmed means that the hub did not answer the last heartbeat.
	SessionUnconfirmed SessionState = "unconfirmed"
	SessionPending     SessionState = "pending"
	SessionEnded       SessionState = "ended"
	SessionExpired     SessionState = "expired"
)

// Session is a change in the run's presence on the hub.
type Session struct {
	ID     string           `json:"id,omitempty"`
	State  SessionState     `json:"state"`
	Signal lifecycle.Reason `json:"signal,omitempty"`
	Why    string           `json:"why,omitempty"`
}

func (Session) kind() string { return "session" }

func (e Session) apply(f *Facts, _ time.Time) error {
	f.SessionID = cmp.Or(e.ID, f.SessionID)
	f.SessionState = e.State
	f.StopSignal = cmp.Or(f.StopSignal, e.Signal)
	return nil
}
