package inbox

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

// lateTask gives a task whose event has its cursor, but cannot be seen until commit.
func (r *rig) lateTask(title string) (id string, commit func()) {
	commit = r.server.Uncommitted(func() { id = r.server.Assign(r.room, r.id, title) })
	return id, commit
}

// restart is run, but keeps the prompts that nobody has looked at.
func (r *rig) restart() {
	unseen, _ := r.after(0)
	r.run(false)
	r.prompts = unseen
	ctx, cancel := context.WithCancel(r.Context())
	var waking sync.WaitGroup
	waking.Go(func() { r.Wake(ctx, r, false) })
	stopWatching := r.stop
	r.stop = func() {
		cancel()
		waking.Wait()
		stopWatching()
	}
}

// toldOnce lets time pass, and wants each of these words in its prompts once, and no prompt if there are none.
func (r *rig) toldOnce(d time.Duration, words ...string) {
	r.Helper()
	prompts, _ := r.after(d)
	all := strings.Join(prompts, "\n")
	if events := strings.Count(all, `{"type":"message.`) + strings.Count(all, `{"type":"task.`); events != len(words) {
		r.Errorf("%d events were typed, want %d: %q", events, len(words), prompts)
	}
	for _, word := range words {
		if n := strings.Count(all, word); n != 1 {
			r.Errorf("%q was typed %d times", word, n)
		}
	}
}

func TestATaskThatCommitsLateIsTypedOnce(t *testing.T) {
	for _, restart := range []bool{false, true} {
		withRig(t, func(r *rig) {
			r.run(true)
			r.server.Say(r.room, "earlier")
			_, commit := r.lateTask("audit")
			r.server.Say(r.room, "overtaking")
			r.toldOnce(30*time.Second, "earlier", "overtaking")
			if restart {
				r.stop()
				r.after(time.Hour)
				commit()
				r.restart()
			} else {
				commit()
			}
			r.toldOnce(30*time.Second, "audit")
			r.restart()
			r.toldOnce(3 * time.Minute)
			r.unacknowledged(0)
		})
	}
}

func TestALateTaskBehindAQuietEventWakes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(true)
		_, commit := r.lateTask("audit")
		r.server.Notify(r.id, 1)
		r.toldOnce(30 * time.Second)
		commit()
		r.toldOnce(30*time.Second, "audit")
	})
}

func TestAWaitingListenerGetsALateTaskOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(false)
		task, commit := r.lateTask("audit")
		said := r.server.Say(r.room, "overtaking")
		r.hear("", true, said)
		time.AfterFunc(time.Second, commit)
		r.hear("", true, task)
		r.hear("", true)
	})
}

func TestAQuietInboxIsNotReadTwiceForLong(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(true)
		r.server.Say(r.room, "news")
		r.toldOnce(2*olimpyx.CommitLag, "news")
		before := r.server.Requests("/events")
		_, polls := r.after(time.Minute)
		if reads := r.server.Requests("/events") - before; reads != len(polls) {
			t.Errorf("%d polls took %d requests", len(polls), reads)
		}
	})
}

func TestEventsInAnyOrderOfCommitAreTypedOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		r.run(true)
		var words []string
		for i := range 40 {
			word := fmt.Sprintf("ping-%d.", i)
			words = append(words, word)
			commit := r.server.Uncommitted(func() { r.server.Say(r.room, word) })
			time.AfterFunc(time.Duration(random.IntN(2)*random.IntN(100))*time.Second, commit)
			time.Sleep(time.Duration(random.IntN(20)) * time.Second)
			if random.IntN(8) == 0 {
				r.restart()
			}
		}
		r.toldOnce(8*time.Minute, words...)
	})
}
