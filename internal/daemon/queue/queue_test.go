package queue

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

func TestAFailureHoldsBackOnlyItsDependants(t *testing.T) {
	withRig(t, 2, func(r *rig) {
		r.add("a b:a c:b d e:outsider")
		r.started("a d")
		if payload := r.last("d").job.Payload; string(payload[0]) != "for d" || string(payload[1]) != "shared secret" {
			r.t.Errorf("d got %q", payload)
		}
		r.end("a", run.Failed)
		r.started("a d e")
		if r.settled() || !r.settled("a", "c") {
			r.t.Error("a and c are settled, and d and e are not")
		}
		r.end("d", run.Done)
		r.end("e", run.Done)
		if s := r.List(); s.Held != 2 || !r.settled() || r.busy.Load() || !strings.Contains(s.Items[1].Why, "needs a") {
			r.t.Errorf("busy %v: %+v", r.busy.Load(), s)
		}

		_, err := r.Retry(api.QueueRetryParams{Request: "1", Names: []string{"a"}})
		r.must(err)
		if job := r.last("a").job; job.After != 1 || !job.Repeat || job.Automatic {
			r.t.Errorf("%+v", job)
		}
		r.end("a", run.Done)
		r.started("a a b d e")
	})
}

func TestAddIsAllOrNothing(t *testing.T) {
	withRig(t, 0, func(r *rig) {
		r.add("a")
		for words, says := range map[string]string{
			"x a": "an agent has that name", "x outsider": "an agent has that name", "x x": "two items named x",
			"x y:nobody": "which needs nobody", "x:x": "x needs x", "w:x x:y y:z z:x": ": x needs y needs z needs x",
			"x ../y": "cannot use",
		} {
			if _, err := r.Add(batch(words), r); err == nil || !strings.Contains(err.Error(), says) {
				r.t.Errorf("%s: got %v, want %q", words, err, says)
			}
		}
		parts, err := os.ReadDir(r.payloads.dir)
		if err != nil || len(parts) != 2 || r.List().Total() != 1 {
			r.t.Errorf("%d parts, %+v, %v", len(parts), r.List(), err)
		}
	})
}

func TestWorkIsAddedOnce(t *testing.T) {
	withRig(t, 0, func(r *rig) {
		p := batch("fix")
		p.Items[0].Key = "k"
		for range 2 {
			added, err := r.Add(p, r)
			if err != nil || added[0].Existed {
				r.t.Fatalf("%+v, %v", added, err)
			}
			r.reopen()
		}
		p.Request, p.Items[0].Name = "another", "other"
		if added, err := r.Add(p, r); err != nil || !added[0].Existed || added[0].Name != "fix" || r.List().Total() != 1 {
			r.t.Errorf("%+v, %v", added, err)
		}
		var got []string
		for _, n := range r.Names([]api.QueueName{
			{Name: "x", Key: "k", MadeUp: true}, {Name: "fix", MadeUp: true}, {Name: "fix", MadeUp: true},
			{Name: "fix-2"}, {Name: "outsider", MadeUp: true},
		}, r) {
			got = append(got, n.Name)
		}
		if want := []string{"fix", "fix-3", "fix-4", "fix-2", "outsider-2"}; !slices.Equal(got, want) {
			r.t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestTakeOutAndRemove(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.add("a b c:b")
		if wasQueued, err := r.TakeOut("a"); wasQueued || err != nil || r.Remove("a") == nil {
			r.t.Errorf("a running item was let go: %v", err)
		}
		_, err := r.TakeOut("b")
		r.must(err)
		r.end("a", run.Done)
		r.must(r.Remove("b"))
		r.reopen()
		r.started("a")
		r.add("b")
		r.end("b", run.Done)
		r.end("c", run.Done)
		for _, name := range []string{"a", "b", "c"} {
			r.must(r.Remove(name))
		}
		if parts, err := os.ReadDir(r.payloads.dir); err != nil || len(parts) > 0 {
			r.t.Errorf("secrets are left: %v, %v", parts, err)
		}
	})
}

func TestTheCap(t *testing.T) {
	withRig(t, 2, func(r *rig) {
		r.set(api.QueueSettings{MaxCostUSD: new(1.0)})
		r.add("a b c d")
		r.progress("a", Progress{CostUSD: new(0.4)})
		r.progress("b", Progress{CostUSD: new(0.6)})
		r.end("a", run.Done)
		r.must(r.Remove("a"))
		r.reopen() // which knows what b has cost only once it has asked
		r.end("b", run.Done)
		r.started("a b")
		if s := r.List(); s.Paused != api.PausedByCost || s.SpentUSD != 1 || !r.settled() || r.busy.Load() {
			r.t.Errorf("%+v", s)
		}

		r.set(api.QueueSettings{MaxCostUSD: new(2.0), Limit: new(1)})
		r.progress("c", Progress{Unpriced: true, CostUSD: new(0.5)})
		r.end("c", run.Done)
		if s := r.List(); s.Paused != api.PausedByUnknownCost || s.SpentUSD != 1.5 || s.UnknownCosts != 1 {
			r.t.Errorf("%+v", s)
		}
		if c, _ := r.Find("c"); c.CostUSD != nil || !c.CostUnknown {
			r.t.Errorf("a part of the cost is shown as the whole: %+v", c)
		}
		r.set(api.QueueSettings{Paused: new(false)})
		r.started("a b c d")
	})
}

func TestARateLimitPausesWithBackoff(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.add("a b")
		pause := firstBackoff
		for try := 1; try <= maxRateLimits; try++ {
			r.progress("a", Progress{RateLimited: true, CostUSD: new(1.0)})
			r.end("a", run.Failed)
			r.reopen()
			time.Sleep(pause - time.Millisecond)
			if s := r.List(); s.Paused != api.PausedByRateLimit || s.Running != 0 || !r.busy.Load() || r.settled() {
				r.t.Fatalf("try %d: %+v", try, s)
			}
			time.Sleep(time.Millisecond)
			synctest.Wait()
			if job := r.last("a").job; job.After != try || !job.Automatic {
				r.t.Fatalf("try %d: %+v", try, job)
			}
			pause = min(2*pause, lastBackoff)
		}
		r.progress("a", Progress{RateLimited: true})
		r.end("a", run.Failed)
		r.set(api.QueueSettings{Paused: new(false)})
		if s := r.List(); s.Items[0].Outcome != run.Failed || s.Items[1].State != api.ItemRunning || s.SpentUSD != 20 {
			r.t.Errorf("%+v", s)
		}
	})
}

func TestFurtherRunsTakeSlots(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.add("z:outsider a b c")
		r.end("z", run.Done)
		r.end("a", run.Done)
		for range 2 {
			_, err := r.Requeue("a", "send-1", []byte("more"))
			r.must(err)
		}
		if _, err := r.Requeue("a", "send-2", nil); err == nil {
			r.t.Error("a second prompt replaced the first")
		}
		r.reopen()
		r.end("b", run.Done)
		if job := r.last("a").job; string(job.Input) != "more" || job.Repeat {
			r.t.Errorf("%+v", job)
		}

		r.Adopt("z", 2)
		r.end("a", run.Done)
		r.started("a a b z z")
		if !r.last("z").job.Started {
			r.t.Error("a run that someone else started may be started again")
		}
		r.end("z", run.Failed)
		r.started("a a b c z z")
	})
}

func TestAWithdrawnPromptDoesNotOutlastARestart(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.add("a b")
		r.end("a", run.Done)
		_, err := r.Requeue("a", "send-1", []byte("withdrawn"))
		r.must(err)
		_, err = r.TakeOut("a")
		r.must(err)
		r.end("b", run.Done)
		r.Adopt("a", 2)
		synctest.Wait()
		r.end("a", run.Failed)
		_, err = r.Retry(api.QueueRetryParams{Names: []string{"a"}})
		r.must(err)
		r.started("a a a b")
		if job := r.last("a").job; job.Input != nil {
			r.t.Errorf("the retry has the prompt %q", job.Input)
		}
	})
}

// The queue is replaced at random moments, some of them in the middle of a write.
func TestNoItemIsLostOrRunTwice(t *testing.T) {
	withRig(t, 4, func(r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		var names []string
		for len(names) < 120 || !r.settled() {
			running := r.Glance().Items[:r.Glance().Running]
			switch n := random.IntN(8); {
			case len(running) > 4:
				r.t.Fatalf("%d run at once", len(running))
			case n == 0:
				r.stop()
				data, err := os.ReadFile(r.journal.path)
				r.must(err)
				r.must(os.WriteFile(r.journal.path, append(data, `{"v":1,"put":[{"na`...), 0o600))
				r.reopen()
			case n < 4 && len(names) < 120:
				names = append(names, fmt.Sprintf("i%03d", len(names)))
				r.add(names[len(names)-1])
			case len(running) > 0:
				r.end(running[random.IntN(len(running))].Name, run.Done)
			}
		}
		r.started(strings.Join(names, " "))
		if s := r.List(); s.Done != len(names) {
			r.t.Errorf("%+v", s.QueueSummary)
		}
	})
}

func TestTheJournalIsShortened(t *testing.T) {
	withRig(t, 0, func(r *rig) {
		r.add("a b")
		for i := range 300 {
			r.set(api.QueueSettings{MaxCostUSD: new(float64(i + 1))})
		}
		r.reopen()
		if s := r.List(); r.journal.entries > 100 || s.Queued != 2 || s.MaxCostUSD != 300 {
			r.t.Errorf("%d entries: %+v", r.journal.entries, s)
		}
	})
}

func TestNothingStartsThatCannotBeRecorded(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.add("a b")
		aside := filepath.Join(r.dir, "aside")
		r.must(os.Rename(r.journal.path, aside))
		r.end("a", run.Done)
		r.started("a")
		if s := r.List(); s.Paused != api.PausedByError || !r.busy.Load() {
			r.t.Errorf("%+v", s)
		}
		r.must(os.Rename(aside, r.journal.path))
		time.Sleep(retryPause)
		r.reopen()
		r.started("a b")
	})
}

func TestADamagedJournalLosesNothing(t *testing.T) {
	withRig(t, 0, func(r *rig) {
		r.add("a")
		good, err := os.ReadFile(r.journal.path)
		r.must(err)
		r.must(os.WriteFile(r.journal.path, append([]byte("?\n"), good...), 0o600))
		q, err := Open(Config{Dir: r.dir})
		if _, addErr := q.Add(batch("b"), r); err == nil || addErr == nil || !strings.Contains(err.Error(), "line 1") {
			r.t.Errorf("%v, %v", err, addErr)
		}
		r.must(os.WriteFile(r.journal.path, good, 0o600))
		r.reopen()
		r.set(api.QueueSettings{Limit: new(1)})
		r.started("a")
	})
}
