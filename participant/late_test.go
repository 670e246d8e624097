package participant_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/participant"
)

// beginOverALateStop begins a session while a stop has its number but cannot be seen, and a later event can.
func beginOverALateStop(f *fixture) *participant.Session {
	commit := f.standin.Uncommitted(func() { f.standin.Stop(f.id.AgentID) })
	f.standin.Notify(f.id.AgentID, 1)
	defer commit()
	return f.begin()
}

func TestAStopThatCommitsLateEndsTheNewSession(t *testing.T) {
	onRealServers(t, func(f *fixture) {
		if err := beginOverALateStop(f).Heartbeat(f.Context()); participant.SignalOf(err) != participant.StopRequested {
			f.Errorf("Heartbeat: %v", err)
		}
	})
}

func TestAStopThatCommitsLateOutlastsAShortSession(t *testing.T) {
	onRealServers(t, func(f *fixture) {
		beginOverALateStop(f).End(f.Context(), participant.AgentEnded)
		_ = f.beginFails(participant.StopRequested)
		f.Operator = true
		f.check(f.begin().Heartbeat(f.Context()))
	})
}

func TestTheSearchForALateStopEndsAndMovesTheCursor(t *testing.T) {
	f := onStandin(t, fakehub.Options{})
	synctest.Test(t, func(t *testing.T) {
		f.T = t
		f.standin.Notify(f.id.AgentID, 350)
		s := f.begin()
		beat := func(times int) (reads int) {
			before := f.standin.Requests("/events")
			for range times {
				time.Sleep(s.Interval)
				f.check(s.Heartbeat(t.Context()))
			}
			return f.standin.Requests("/events") - before
		}
		if early, late := beat(5), beat(5); early == 0 || late != 0 {
			t.Errorf("the inbox was read %d times at first, and %d times later", early, late)
		}
		before := f.standin.Requests("/events")
		f.begin()
		if reads := f.standin.Requests("/events") - before; reads != 1 {
			t.Errorf("the next begin read %d pages", reads)
		}
	})
}
