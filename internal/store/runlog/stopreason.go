package runlog

import (
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/participant"
)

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
