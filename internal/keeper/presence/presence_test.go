package presence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/observe"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/participant"
)

// rig is a keeper's observer and presence, on a fake clock, hub and process tree.
type rig struct {
	*testing.T
	*observe.Observer
	journal *runlog.Journal
	// stalledOut means that the observer has reported the stall limit.
	stalledOut atomic.Bool
	start      time.Time

	suspend, down atomic.Bool
	looks         atomic.Int32
	signalled     chan struct{}
	callsMu       sync.Mutex
	calls         []string
}

func (r *rig) Suspended() bool           { return r.suspend.Load() }
func (r *rig) Changed() <-chan struct{}  { return r.signalled }
func (r *rig) Busy(context.Context) bool { return false }

func (r *rig) call(name string) error {
	r.callsMu.Lock()
	defer r.callsMu.Unlock()
	if r.calls = append(r.calls, fmt.Sprint(name, "@", time.Since(r.start).Truncate(time.Second))); r.down.Load() {
		return errors.New("the hub is down")
	}
	return nil
}

func (r *rig) begin(context.Context, bool) (string, time.Duration, error) {
	return "ses_1", 30 * time.Second, r.call("begin")
}

func (r *rig) heartbeat(context.Context) error { return r.call("beat") }

func (r *rig) end(context.Context, participant.Reason) participant.Outcome {
	if r.journal.Facts().SessionState == run.SessionEnded {
		return participant.Outcome{}
	}
	return participant.Outcome{State: participant.Ended, Err: r.call("end")}
}

func (r *rig) look(context.Context, time.Duration) error {
	r.looks.Add(1)
	return nil
}

func (r *rig) pace() uplink.Pace { return uplink.Pace{Every: 5 * time.Second} }

// after lets time pass, and returns the calls to the hub meanwhile.
func (r *rig) after(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	r.callsMu.Lock()
	defer r.callsMu.Unlock()
	calls := r.calls
	r.calls = nil
	return calls
}

func (r *rig) expect(d time.Duration, want lifecycle.State, calls string) {
	r.Helper()
	if got := strings.Join(r.after(d), " "); got != calls || r.journal.Facts().State != want {
		r.Fatalf("it is %s after the calls %q; want %s after %q", r.journal.Facts().State, got, want, calls)
	}
}

func withRig(t *testing.T, name string, screen bool, stall time.Duration, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		profile, _ := harness.Find(name, "", "")
		h, err := harness.New(profile)
		journal, openErr := runlog.Open(t.Context(), statedir.Run(t.TempDir()))
		if err != nil || openErr != nil {
			t.Fatal(err, openErr)
		}
		defer journal.Close()
		var created run.Created
		if screen {
			created.Substrate.Capabilities = adapters.Capabilities{Send: adapters.Yes, ReadScreen: adapters.Yes, EnterProof: adapters.Yes}
		}
		journal.RecordOrLog(created)
		caps := driver.Capabilities{Screen: screen}
		observer := observe.New(observe.Config{Journal: journal, Harness: h, Profile: profile, Capabilities: caps})
		r := &rig{T: t, Observer: observer, journal: journal, start: time.Now(), signalled: make(chan struct{}, 1)}
		r.SetStallLimit(stall)
		p := New(Config{Journal: journal, Agent: observer, OwnIdentity: true})
		p.hub = r
		r.Launching()
		if err := p.Open(t.Context(), true); err != nil {
			t.Fatal(err)
		}
		p.Start()
		defer p.End(participant.Shutdown)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go observer.Run(ctx, r, func(time.Duration) { r.stalledOut.Store(true) })
		r.after(time.Millisecond)
		test(r)
	})
}

func TestOnPlainSilenceEndsTheSession(t *testing.T) {
	withRig(t, "generic", false, 0, func(r *rig) {
		r.expect(74*time.Second, lifecycle.Unknown, "beat@30s beat@1m0s")
		r.expect(time.Hour, lifecycle.Stalled, "end@1m15s")
		looks := r.looks.Load()
		r.Wrote([]byte("back"))
		r.expect(31*time.Second, lifecycle.Unknown, "begin@1h1m14s beat@1h1m44s")
		if looks < 720 || looks > 900 || r.looks.Load() != looks {
			r.Errorf("it looked for a stop %d times in an hour with no session, and %d times in all", looks, r.looks.Load())
		}
		if r.stalledOut.Load() {
			r.Error("the run was ended with no stall limit")
		}
	})
}

func TestAWaitingAgentIsPresentForEver(t *testing.T) {
	withRig(t, "generic", true, time.Minute, func(r *rig) {
		calls := r.after(time.Hour)
		ordered := r.stalledOut.Load()
		if f := r.journal.Facts(); len(calls) != 120 || calls[119] != "beat@1h0m0s" || f.State != lifecycle.Idle || !f.Inferred || ordered {
			r.Errorf("it is %+v after %q", f.Status, calls)
		}
	})
}

func TestSilentWorkStallsAndIsNeverIdle(t *testing.T) {
	withRig(t, "claude", true, 30*time.Minute, func(r *rig) {
		r.Wrote([]byte("\x1b]7501;state=working\a"))
		if calls := r.after(10*time.Minute - time.Second); len(calls) != 19 || r.journal.Facts().State != lifecycle.Working {
			r.Fatalf("it is %s after %q", r.journal.Facts().State, calls)
		}
		if calls := r.after(19 * time.Minute); !slices.Contains(calls, "end@10m0s") || len(calls) > 2 || r.journal.Facts().State != lifecycle.Stalled {
			r.Fatalf("it is %s after %q", r.journal.Facts().State, calls)
		}
		early := r.stalledOut.Load()
		r.after(2 * time.Minute)
		if early || !r.stalledOut.Load() {
			r.Errorf("the stall limit was not reported on time; early: %t", early)
		}
	})
}

func TestSuspension(t *testing.T) {
	withRig(t, "generic", true, 0, func(r *rig) {
		suspend := func(on bool) {
			r.suspend.Store(on)
			wait.Nudge(r.signalled)
		}
		r.after(time.Hour)
		suspend(true)
		r.expect(10*time.Second, lifecycle.Stalled, "")
		suspend(false)
		r.expect(25*time.Second, lifecycle.Idle, "beat@1h0m30s")
		suspend(true)
		r.expect(time.Hour, lifecycle.Stalled, "end@1h1m0s")
		suspend(false)
		r.expect(time.Second, lifecycle.Idle, "begin@2h0m35s")
	})
}

func TestHeartbeatsBackOff(t *testing.T) {
	withRig(t, "generic", true, 0, func(r *rig) {
		r.down.Store(true)
		// At 30 s, and then after about 1, 2, 4 and 8 s.
		if calls := r.after(50 * time.Second); len(calls) != 5 || r.journal.Facts().SessionState != run.SessionUnconfirmed {
			r.Fatalf("the session is %s after %q", r.journal.Facts().SessionState, calls)
		}
		r.down.Store(false)
		if calls := r.after(20 * time.Second); len(calls) != 1 || r.journal.Facts().SessionState != run.SessionOpen {
			r.Fatalf("the session is %s after %q", r.journal.Facts().SessionState, calls)
		}
	})
}
