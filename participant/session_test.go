package participant_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/participant"
)

func TestLifeOfASession(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		f.HostKind = "gemini"
		s := f.begin()
		if info, err := os.Stat(f.Record); err != nil || info.Mode().Perm() != 0o600 || s.Interval != 30*time.Second {
			f.Fatalf("record %v, %v; interval %v", info, err, s.Interval)
		}
		f.check(s.Heartbeat(f.Context()))
		f.wantSessions("open")
		for range 2 {
			out := s.End(f.Context(), participant.AgentEnded)
			if f.wantOutcome(out, participant.Ended, ""); out.SessionID != s.ID {
				f.Errorf("ended %q, want %q", out.SessionID, s.ID)
			}
		}
		f.wantSessions("agent_ended")
		f.wantOutcome(f.finish(), participant.None, "")
	})
}

func TestTimingIsTheServers(t *testing.T) {
	f := onStandin(t, fakehub.Options{HeartbeatSeconds: 200, PresenceTimeout: 10 * time.Minute})
	if s := f.begin(); s.Interval != 200*time.Second {
		t.Errorf("interval %v", s.Interval)
	}
	f.setDown(true)
	f.age(5 * time.Minute)
	f.wantOutcome(f.finish(), participant.Pending, "")
	f.age(6 * time.Minute)
	f.wantOutcome(f.finish(), participant.Lapsed, "")
}

func TestFailedBeginLeavesNothing(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		f.setDown(true)
		err := f.beginFails("")
		if wantClear(f.T, err, "no answer"); !participant.Temporary(err) {
			f.Errorf("%v is not temporary", err)
		}
		f.wantRecord(false)

		f.setDown(false)
		f.writeHome("", someToken)
		wantClear(f.T, f.load().beginFails(participant.Unauthorized), "401")
		f.wantRecord(false)
		f.wantSessions("")
	})
}

func TestNoSessionWithoutAnIntent(t *testing.T) {
	f := onStandin(t, fakehub.Options{})
	f.Record = filepath.Join(f.dir, "missing", "session.json")
	_ = f.beginFails("")
	f.wantSessions("")
}

func TestLostDisk(t *testing.T) {
	setUp := func(f *fixture) (loseDisk func()) {
		dir := filepath.Join(f.dir, "run")
		f.check(os.Mkdir(dir, 0o700))
		f.Record = filepath.Join(dir, "session.json")
		return func() { _ = os.RemoveAll(dir) }
	}
	onAllServers(t, func(f *fixture) {
		f.at("/sessions", after, setUp(f))
		_ = f.beginFails("")
		f.wantSessions("host_ended")

		f.hook(nil)
		loseDisk := setUp(f)
		s := f.begin()
		loseDisk()
		f.check(s.Heartbeat(f.Context()))
		f.wantOutcome(s.End(f.Context(), participant.AgentEnded), participant.Ended, "")
		f.wantSessions("host_ended agent_ended")
	})
}

func TestEndIsPendingUntilConfirmed(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		s := f.begin()
		f.setDown(true)
		f.wantOutcome(s.End(f.Context(), participant.AgentEnded), participant.Pending, "")
		if err := f.beginFails(""); !participant.Temporary(err) {
			f.Errorf("%v is not temporary", err)
		}
		f.setDown(false)
		f.at("/end", after, dropConnection)
		f.wantOutcome(f.finish(), participant.Pending, "")
		f.hook(nil)
		f.wantOutcome(f.finish(), participant.Ended, "")
		f.wantSessions("shutdown")
	})
}

func TestLapseCountsFromTheLastPossibleHeartbeat(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		s := f.begin()
		f.age(time.Hour)
		f.check(s.Heartbeat(f.Context()))
		confirmed := f.noted()

		f.at("/heartbeat", after, dropConnection)
		if err := s.Heartbeat(f.Context()); !participant.Temporary(err) || !f.noted().After(confirmed) {
			f.Fatalf("a heartbeat with a lost answer (%v) was not noted", err)
		}
		possible := f.noted()
		f.setDown(true)
		if err := s.Heartbeat(f.Context()); !participant.Temporary(err) || !f.noted().Equal(possible) {
			f.Fatalf("a heartbeat that was never sent (%v) was noted", err)
		}
		f.age(time.Minute)
		f.wantOutcome(f.finish(), participant.Pending, "")
		f.age(32 * time.Second)
		f.wantOutcome(f.finish(), participant.Lapsed, "")
	})
}

func TestOldSessionLeavesItsSuccessorAlone(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		old := f.begin()
		f.begin()
		noted := f.noted()
		if err := old.Heartbeat(f.Context()); participant.SignalOf(err) != participant.Expired {
			f.Errorf("Heartbeat: %v", err)
		}
		if out := old.End(f.Context(), participant.AgentEnded); out.State != participant.Ended || !f.noted().Equal(noted) {
			f.Errorf("End: %+v, or the new record was touched", out)
		}
		f.wantSessions("host_ended open")
	})
}

func TestFinishersRace(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		f.begin()
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() {
				if out := f.finish(); out.State != participant.Ended && out.State != participant.None {
					f.Errorf("outcome %+v", out)
				}
			})
		}
		wg.Wait()
		f.wantRecord(false)
		f.wantSessions("shutdown")
	})
}

func TestFourthSessionSupersedesTheFirst(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		f.begin()
		first := f.Record
		for range 3 {
			f.Record += "+"
			f.begin()
		}
		f.Record = first
		_ = f.beginFails(participant.Superseded)
		f.wantSessions("superseded open open open")
	})
}

func TestKillAtEachStep(t *testing.T) {
	for name, step := range map[string]struct {
		suffix string
		when   bool
	}{
		"begun": {"/sessions", after}, "inbox": {"/events", before}, "heartbeat": {"/heartbeat", after},
	} {
		t.Run(name, func(t *testing.T) {
			onAllServers(t, func(f *fixture) {
				reached, killed := make(chan struct{}), make(chan struct{})
				f.at(step.suffix, step.when, func() { close(reached); <-killed })
				cmd := f.child()
				f.check(cmd.Start())
				go func() { _ = cmd.Wait(); close(killed) }()
				select {
				case <-reached:
				case <-killed:
					f.Fatal("the participant never reached the step")
				}
				f.check(cmd.Process.Kill())
				<-killed
				f.hook(nil)

				if name != "begun" || f.standin == nil {
					f.wantOutcome(f.finish(), participant.Ended, "")
					f.wantSessions("shutdown")
					return
				}
				f.wantOutcome(f.finish(), participant.Pending, "")
				f.age(102 * time.Second)
				f.wantOutcome(f.finish(), participant.Lapsed, "")
				f.wantSessions("open") // the only one, on a clock that was not moved
			})
		})
	}
}

func TestLostBeginOnARealServer(t *testing.T) {
	onRealServers(t, func(f *fixture) {
		f.at("/sessions", after, dropConnection)
		_ = f.beginFails("")
		f.wantSessions("open")
		f.hook(nil)

		f.setDown(true)
		_ = f.beginFails("")
		f.wantOutcome(f.finish(), participant.Pending, "") // the first intent is back
		f.setDown(false)
		f.begin()
		f.wantSessions("open open")
	})
}

func TestFinishOvertakesABegin(t *testing.T) {
	f := onHub(t)
	outcome := make(chan participant.Outcome, 1)
	f.at("/sessions", before, func() { outcome <- f.finish() })
	_ = f.beginFails("")
	f.wantOutcome(<-outcome, participant.None, "")
	f.wantSessions("")
}

func TestUnreadableRecordIsWaitedOut(t *testing.T) {
	for _, content := range []string{"", "{}", `{"version": 2, "key": "k"}`} {
		f := onStandin(t, fakehub.Options{})
		f.check(os.WriteFile(f.Record, []byte(content), 0o600))
		f.wantOutcome(f.finish(), participant.Pending, "")
		_ = f.beginFails("")
		f.wantSessions("")
		f.age(102 * time.Second)
		f.wantOutcome(f.finish(), participant.Lapsed, "")
	}
}
