package run

import (
	"cmp"
	"time"

	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/participant"
)

// SessionState is what is known of a run's latest session.
type SessionState string

// The states of a session.
const (
	SessionOpen SessionState = "open"
	// SessionUnconfirmed means that the hub did not answer the last heartbeat.
	SessionUnconfirmed SessionState = "unconfirmed"
	SessionPending                  = SessionState(participant.Pending)
	SessionEnded                    = SessionState(participant.Ended)
	SessionExpired                  = SessionState(participant.Lapsed)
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
	f.SessionID, f.SessionState, f.StopSignal = cmp.Or(e.ID, f.SessionID), e.State, cmp.Or(f.StopSignal, e.Signal)
	return nil
}

// StopReason returns the end reason for a loss of access, or "" if the run may go on.
func StopReason(s participant.Signal) lifecycle.Reason {
	switch s {
	case participant.Expired:
		return ""
	case participant.Unauthorized:
		return lifecycle.AgentRevoked
	}
	return lifecycle.Reason(s)
}

// RecordEnd records an attempt to end the session, if it brought news.
func (j *Journal) RecordEnd(o participant.Outcome) {
	e := Session{ID: o.SessionID, State: SessionState(o.State), Signal: StopReason(o.Signal)}
	if o.Err != nil {
		e.Why = o.Err.Error()
	}
	if was := j.Facts().SessionState; e.State != "" && e.State != was {
		j.Note(e)
	}
}
