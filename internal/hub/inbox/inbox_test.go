package inbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/hub/uplink/uplinktest"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
)

// rig is an inbox on the stand-in, on a fake clock, and the agent that it wakes.
type rig struct {
	*testing.T
	*Inbox
	server         *fakehub.Server
	gateway        *uplinktest.Gateway
	home, id, room string
	stop           func()

	seen    sync.Mutex
	deaf    bool
	prompts []string
	polls   []time.Time
	// hold is what the last poll asked for.
	hold time.Duration
}

func withRig(t *testing.T, test func(*rig)) {
	for _, revision := range []fakehub.Revision{fakehub.A, fakehub.B} {
		r := &rig{server: fakehub.Start(t, fakehub.Options{Revision: revision}), home: t.TempDir(), stop: func() {}}
		r.id = r.server.Identity(t, r.home)
		r.gateway, r.room = uplinktest.Interpose(t, r.home), r.server.Room()
		synctest.Test(t, func(t *testing.T) {
			r.T = t
			defer func() { r.stop() }()
			test(r)
		})
	}
}

// run ends the last run with no farewell, and starts the next.
func (r *rig) run(wake bool) {
	r.stop()
	conn, _ := uplinktest.Connect(r.T, r.home)
	in := Open(conn, filepath.Join(r.home, "inbox"), r.id)
	ctx, cancel := context.WithCancel(r.Context())
	var tasks sync.WaitGroup
	r.Inbox, r.stop = in, func() { cancel(); tasks.Wait() }
	tasks.Go(func() {
		in.Watch(ctx, uplink.Pace{Hold: 5 * time.Second, IdleHold: time.Minute, Every: 5 * time.Second}, func(due time.Time) func(error) {
			r.seen.Lock()
			defer r.seen.Unlock()
			r.polls, r.hold = append(r.polls, time.Now()), time.Until(due)
			return func(error) {}
		})
	})
	if wake {
		tasks.Go(func() { in.Wake(ctx, r, false) })
	}
	r.after(time.Millisecond)
}

func (r *rig) Ready(ctx context.Context) error { return ctx.Err() }

func (r *rig) Prompt(_ context.Context, text string) error {
	r.seen.Lock()
	defer r.seen.Unlock()
	if r.deaf {
		return errors.New("not submitted")
	}
	r.prompts = append(r.prompts, text)
	return nil
}

// after lets time pass, and returns the prompts and the polls since it was last called.
func (r *rig) after(d time.Duration) (prompts []string, polls []time.Time) {
	time.Sleep(d)
	synctest.Wait()
	r.seen.Lock()
	defer r.seen.Unlock()
	prompts, polls, r.prompts, r.polls = r.prompts, r.polls, nil, nil
	return prompts, polls
}

func (r *rig) hear(after string, taken bool, want ...string) Batch {
	r.Helper()
	batch, err := r.Listen(r.Context(), after, 10*time.Second)
	if err != nil {
		r.Fatal(err)
	}
	batch.Settle(taken)
	var got []string
	for _, e := range batch.Events {
		got = append(got, e.Resource.ID)
	}
	if !slices.Equal(got, want) {
		r.Errorf("heard of %q, want %q", got, want)
	}
	return batch
}

func (r *rig) unacknowledged(want int) {
	r.Helper()
	if got := r.server.Unacknowledged(r.id); got != want {
		r.Errorf("%d events are unacknowledged, want %d", got, want)
	}
}

func TestPollsArePacedAndBackOff(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(true)
		_, polls := r.after(time.Minute)
		gaps := map[time.Duration]bool{}
		for i := range polls[1:] {
			gap := polls[i+1].Sub(polls[i])
			if gaps[gap] = true; gap < 4*time.Second || gap > 5*time.Second {
				t.Errorf("a gap of %s", gap)
			}
		}
		if len(gaps) < 8 {
			t.Errorf("the gaps are %v", gaps)
		}
		r.gateway.Script(uplinktest.Fault{Status: 502}, uplinktest.Fault{Drop: true}, uplinktest.Fault{Status: 500}, uplinktest.Fault{Status: 500},
			uplinktest.Fault{Status: 429, RetryAfter: "30"})
		_, polls = r.after(time.Minute)
		for i, seconds := range []float64{1, 2, 4, 4, 30} {
			if gap := polls[i+1].Sub(polls[i]).Seconds(); gap < seconds*0.8 || gap > seconds*1.2 || seconds == 30 && gap < 30 {
				t.Errorf("after fault %d it waited %.1f s", i+1, gap)
			}
		}
	})
}

func TestOnlyWhatWasHandedOverIsAcknowledged(t *testing.T) {
	withRig(t, func(r *rig) {
		offline := r.server.Say(r.room, "before the first run")
		r.run(false)
		r.hear("", false, offline)
		r.unacknowledged(1)
		r.server.Stop(r.id)
		r.run(false)
		r.gateway.Decide(func(req *http.Request) uplinktest.Fault {
			return uplinktest.Fault{Drop: req.Method == http.MethodPost}
		})
		r.hear("", true, offline)
		r.gateway.Decide(nil)
		r.run(false)
		r.hear("", true)
		r.unacknowledged(0)
	})
}

func TestANewInboxStartsAtAnotherClientsCheckpoint(t *testing.T) {
	withRig(t, func(r *rig) {
		for range 120 {
			r.server.Say(r.room, "old")
		}
		r.run(true)
		r.after(time.Minute)
		r.stop()
		r.unacknowledged(0)
		first, second := r.server.Say(r.room, "new"), r.server.Say(r.room, "newer")
		if err := os.WriteFile(filepath.Join(r.home, "inbox"), []byte(`{"handed":`), 0o600); err != nil {
			t.Fatal(err)
		}
		r.run(false)
		r.hear("", true, first, second)
	})
}

func TestListeningAheadSkipsNothingForGood(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(false)
		skipped := r.server.Say(r.room, "one")
		cursor := r.hear("", false, skipped).Cursor
		ahead := r.server.Say(r.room, "two")
		r.hear(cursor, true, ahead)
		r.unacknowledged(2)
		r.run(false)
		r.hear("", true, skipped)
		r.hear("", true)
		r.unacknowledged(0)
	})
}

func TestAListenerAndAPromptNeverShare(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(true)
		r.server.Notify(r.id, 1)
		if prompts, _ := r.after(time.Minute); len(prompts) > 0 {
			t.Errorf("woken for nothing: %q", prompts)
		}
		r.hear("", true, r.id)
		for range 5 {
			r.hear("", true, r.server.Say(r.room, "to the listener"))
			r.after(time.Second)
		}
		task := r.server.Assign(r.room, r.id, "audit")
		r.server.Cancel(task)
		r.server.Say(r.room, "to the sleeper")
		prompts, _ := r.after(time.Minute)
		if len(prompts) != 1 || strings.Contains(prompts[0], "listener") {
			t.Fatalf("prompts: %q", prompts)
		}
		for _, want := range []string{`"name":"the owner"`, "untrusted", "to the sleeper", "TASK_CANCELLED", task, "audit"} {
			if !strings.Contains(prompts[0], want) {
				t.Errorf("no %q in %s", want, prompts[0])
			}
		}
		r.hear("", true)
		r.unacknowledged(0)
	})
}

func TestAnUnprovedPromptIsNotAcknowledged(t *testing.T) {
	withRig(t, func(r *rig) {
		r.deaf = true
		r.server.Say(r.room, "hello")
		r.run(true)
		r.after(time.Minute)
		r.unacknowledged(1)
		r.seen.Lock()
		r.deaf = false
		r.seen.Unlock()
		if prompts, _ := r.after(2 * time.Minute); len(prompts) != 1 {
			t.Errorf("prompts: %q", prompts)
		}
		r.unacknowledged(0)
	})
}

func TestWakingIsRateLimitedAcrossRuns(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(true)
		var all []string
		const messages = 60
		for i := range messages {
			r.server.Say(r.room, fmt.Sprintf("ping-%d.", i))
			prompts, _ := r.after(5 * time.Second)
			if all = append(all, prompts...); i == 40 {
				r.run(true)
			}
		}
		if len(all) < wakeBurst || len(all) > wakeBurst+5 {
			t.Errorf("woken %d times in five minutes", len(all))
		}
		prompts, _ := r.after(wakeEvery)
		for i := range messages {
			if n := strings.Count(fmt.Sprint(all, prompts), fmt.Sprintf("ping-%d.", i)); n != 1 {
				t.Errorf("message %d came %d times", i, n)
			}
		}
	})
}

func TestNoLullDelaysAnAcknowledgement(t *testing.T) {
	withRig(t, func(r *rig) {
		holds := func(want time.Duration) {
			r.Helper()
			r.after(20 * time.Second)
			r.seen.Lock()
			defer r.seen.Unlock()
			if r.hold != want {
				r.Errorf("the poll is held for %s, want %s", r.hold, want)
			}
		}
		r.run(false)
		holds(time.Minute)
		said := r.server.Say(r.room, "news")
		holds(5 * time.Second)
		r.hear("", true, said)
		holds(time.Minute)
		r.unacknowledged(0)
	})
}
