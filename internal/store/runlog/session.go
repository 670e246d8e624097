package runlog

import (
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/participant"
)

// RecordEnd records an attempt to end the session, if the session's state changed.
func (j *Journal) RecordEnd(o participant.Outcome) {
	e := run.Session{ID: o.SessionID, State: run.SessionState(o.State), Signal: StopReason(o.Signal)}
	if o.Err != nil {
		e.Why = o.Err.Error()
	}
	if was := j.Facts().SessionState; e.State != "" && e.State != was {
		j.RecordOrLog(e)
	}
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
