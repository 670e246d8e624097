package participant_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/participant"
)

func TestAnUnlinkedAgentIsNotToldToAppeal(t *testing.T) {
	onRealServers(t, func(f *fixture) {
		s := f.begin()
		f.standin.Unlink(f.id.AgentID)
		_, polled := s.Do(f.Context(), participant.Request{Method: http.MethodGet, Path: "/v1/inbox/events"})
		for _, err := range []error{polled, s.Heartbeat(f.Context())} {
			said := err.Error() + " " + hint.Of(err)
			explained := strings.Contains(said, "has unlinked it") && !strings.Contains(said, "appeal")
			if !explained || participant.SignalOf(err) != participant.Restricted {
				f.Errorf("got %s", said)
			}
		}
		f.wantOutcome(s.End(f.Context(), participant.AgentEnded), participant.Ended, participant.Restricted)
		_ = f.beginFails(participant.Unauthorized)
	})
}

func TestARestrictedAgentIsNotCalledUnlinked(t *testing.T) {
	onRealServers(t, func(f *fixture) {
		s := f.begin()
		f.standin.Restrict(f.id.AgentID)
		err := s.Heartbeat(f.Context())
		if strings.Contains(err.Error(), "unlinked") || !strings.Contains(hint.Of(err), "incidents") {
			f.Errorf("got %v (%s)", err, hint.Of(err))
		}
	})
}
