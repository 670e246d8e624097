package participant_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/participant"
)

func TestSignals(t *testing.T) {
	for _, c := range []struct {
		cause                       func(*fakehub.Server, string)
		onHeartbeat, onEnd, onBegin participant.Signal
	}{
		{(*fakehub.Server).Stop, participant.StopRequested, participant.StopRequested, participant.StopRequested},
		{(*fakehub.Server).Revoke, participant.AgentRevoked, participant.AgentRevoked, participant.AgentRevoked},
		{(*fakehub.Server).Restrict, participant.Restricted, participant.Restricted, participant.Restricted},
		{(*fakehub.Server).Supersede, participant.Superseded, participant.Superseded, ""},
		{(*fakehub.Server).Expire, participant.Expired, "", ""},
	} {
		t.Run(string(c.onHeartbeat), func(t *testing.T) {
			onRealServers(t, func(f *fixture) {
				s := f.begin()
				c.cause(f.standin, f.id.AgentID)
				if err := s.Heartbeat(f.Context()); participant.SignalOf(err) != c.onHeartbeat {
					f.Errorf("Heartbeat: %v", err)
				}
				f.wantOutcome(s.End(f.Context(), participant.AgentEnded), participant.Ended, c.onEnd)
				if c.onBegin == "" {
					f.begin()
					return
				}
				_ = f.beginFails(c.onBegin)
				f.wantRecord(false)
			})
		})
	}
}

func TestAccessIsCheckedWithNoSession(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		f.check(participant.CheckAccess(f.Context(), f.id, f.Options, 0))
		want := participant.AgentRevoked
		if f.standin != nil {
			f.standin.Revoke(f.id.AgentID)
		} else {
			want = participant.Unauthorized
			f.writeHome("", someToken)
			f.load()
		}
		if err := participant.CheckAccess(f.Context(), f.id, f.Options, 0); participant.SignalOf(err) != want {
			f.Errorf("CheckAccess: %v", err)
		}
		f.wantSessions("")
	})
}

func TestStopHoldsUntilAnOperatorBegins(t *testing.T) {
	onRealServers(t, func(f *fixture) {
		f.standin.Notify(f.id.AgentID, 250)
		f.standin.Stop(f.id.AgentID)
		f.standin.Notify(f.id.AgentID, 250)
		for range 2 {
			wantClear(f.T, f.beginFails(participant.StopRequested), "stop")
		}
		f.wantSessions("host_ended host_ended")

		f.Operator = true
		f.begin()
		f.Operator = false
		s := f.begin()

		s.End(f.Context(), participant.AgentEnded)
		f.standin.Stop(f.id.AgentID)
		_ = f.beginFails(participant.StopRequested)
		if n := f.standin.Requests("/cursors"); n != 0 {
			f.Errorf("%d acknowledgements", n)
		}
	})
}

func TestStopDuringAnOperatorBeginHolds(t *testing.T) {
	for _, suffix := range []string{"/sessions", "/events"} {
		f := onStandin(t, fakehub.Options{})
		f.Operator = true
		f.at(suffix, after, func() { f.standin.Stop(f.id.AgentID) })
		_, _ = participant.Begin(t.Context(), f.id, f.Options)
		f.hook(nil)
		f.finish()
		f.Operator = false
		_ = f.beginFails(participant.StopRequested)
	}
}

func TestOperatorBeginsOverAStoppedSession(t *testing.T) {
	f := onStandin(t, fakehub.Options{})
	f.begin()
	f.standin.Stop(f.id.AgentID)
	f.Operator = true
	f.begin()
	f.wantSessions("owner_stop open")
}

func TestUnusableCursorLosesNoStop(t *testing.T) {
	other := onStandin(t, fakehub.Options{})
	other.standin.Notify(other.id.AgentID, 5)
	other.begin()

	f := onStandin(t, fakehub.Options{})
	f.standin.Stop(f.id.AgentID)
	f.Cursor = other.Cursor
	_ = f.beginFails(participant.StopRequested)
	f.check(os.WriteFile(f.Cursor, []byte("{"), 0o600))
	_ = f.beginFails(participant.StopRequested)
}

func TestLongInboxTakesSeveralBegins(t *testing.T) {
	f := onStandin(t, fakehub.Options{})
	f.standin.Notify(f.id.AgentID, 10_050)
	f.standin.Stop(f.id.AgentID)
	if err := f.beginFails(""); !participant.Temporary(err) {
		t.Errorf("%v is not temporary", err)
	}
	_ = f.beginFails(participant.StopRequested)
	f.wantSessions("host_ended host_ended")
}

func TestUnreadInboxFailsTheBegin(t *testing.T) {
	for name, events := range map[string]http.HandlerFunc{
		"fault":   refusal(500, "internal_error"),
		"no list": answer(200, `{}`),
		"stuck":   answer(200, `{"data": [{"cursor": "MQ", "type": "x"}]}`),
	} {
		t.Run(name, func(t *testing.T) {
			f := onMock(t, scripted(script{"events": events}))
			_ = f.beginFails("")
			f.wantRecord(false)
		})
	}
}
