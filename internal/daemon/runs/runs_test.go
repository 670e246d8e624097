package runs

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// state is never touched: a Registry does no I/O.
const state = statedir.Dir("/nonexistent")

func newRegistry(t *testing.T) *Registry { return NewRegistry(lifetime.New(t.Context(), false)) }

func factsAfter(t *testing.T, events ...run.Event) (f run.Facts) {
	t.Helper()
	for _, e := range append([]run.Event{run.Created{Name: "a", Generation: 1, PaneID: "a-1"}}, events...) {
		if err := f.Add(e, time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func admit(t *testing.T, g *Registry, recipe spec.Resolved, generation int) *Run {
	t.Helper()
	if err := g.Reserve(recipe.Name, recipe); err != nil {
		t.Fatal(err)
	}
	a, err := g.Admit(state.Agent(recipe.Name).Run(generation), recipe, factsAfter(t))
	if err != nil {
		t.Fatal(err)
	}
	a.Done()
	return a.Run
}

var killed = run.Ended{Reason: lifecycle.Killed, TreeGone: true}

func finish(t *testing.T, r *Run, end run.Ended) {
	r.KeeperGone()
	r.Ended(factsAfter(t, end))
	r.Finish()
}

func TestPhases(t *testing.T) {
	g := newRegistry(t)
	r := admit(t, g, spec.Resolved{Name: "a", Grants: spec.Grants{Restart: lifecycle.Always}}, 1)
	ended := factsAfter(t, killed)
	for i, step := range []struct {
		do      func()
		phase   Phase
		shown   lifecycle.State
		restart bool
	}{
		{func() {}, Launching, lifecycle.Starting, false},
		{func() { r.Launched(factsAfter(t)) }, Live, lifecycle.Starting, false},
		{func() { r.Learn(ended) }, Live, lifecycle.Stopping, false},
		{r.KeeperGone, Cleaning, lifecycle.Stopping, false},
		{func() { r.Ended(ended) }, Cleaning, lifecycle.Stopping, false},
		{r.Finish, Backoff, lifecycle.Ended, true},
		{r.BarRestart, Done, lifecycle.Ended, false},
	} {
		step.do()
		s := r.State()
		if st := s.Status(); s.Phase != step.phase || st.State != step.shown || st.RestartAt.IsZero() == step.restart {
			t.Errorf("step %d: the run is %s, and shown as %s with a restart at %v", i, s.Phase, st.State, st.RestartAt)
		}
	}
}

func TestOnlySomeEndsLeadToBackoff(t *testing.T) {
	foreground := factsAfter(t, killed)
	foreground.Created.Owner = proc.ID{PID: 1}
	for name, c := range map[string]struct {
		facts   run.Facts
		stopped bool
		want    Phase
	}{
		"killed":             {factsAfter(t, killed), false, Backoff},
		"stopped":            {factsAfter(t, killed), true, Done},
		"stopped on record":  {factsAfter(t, killed, run.Held{}), false, Done},
		"its tree is left":   {factsAfter(t, run.Ended{Reason: lifecycle.Killed}), false, Done},
		"its owner restarts": {foreground, false, Done},
	} {
		r := admit(t, newRegistry(t), spec.Resolved{Name: "a", Grants: spec.Grants{Restart: lifecycle.Always}}, 1)
		if c.stopped {
			r.BarRestart()
		}
		restart := r.Ended(c.facts)
		r.Finish()
		if got := r.State().Phase; got != c.want || restart.Restart != (c.want == Backoff) {
			t.Errorf("%s: the run is %s, with %+v; want %s", name, got, restart, c.want)
		}
	}
}

func TestOlderNewsIsIgnored(t *testing.T) {
	r := admit(t, newRegistry(t), spec.Resolved{Name: "a"}, 1)
	r.Learn(factsAfter(t, killed))
	r.Learn(factsAfter(t))
	r.See(api.ScreenUpdate{Order: 2})
	r.See(api.ScreenUpdate{Order: 1})
	if s := r.State(); s.Facts.Ended == nil || s.Seen.Order != 2 {
		t.Errorf("the run has %d events, and screen %d", s.Facts.Events, s.Seen.Order)
	}
}

func TestANewRunSupersedesTheLast(t *testing.T) {
	g := newRegistry(t)
	recipe := spec.Resolved{Name: "a", Grants: spec.Grants{Restart: lifecycle.Always}}
	first := admit(t, g, recipe, 1)
	finish(t, first, killed)
	second := admit(t, g, recipe, 2)
	if s := first.State(); s.Phase != Done || !s.Superseded || !s.Status().RestartAt.IsZero() {
		t.Errorf("the first run is %s, superseded: %t", s.Phase, s.Superseded)
	}
	if found, err := g.Find(api.Target{Name: "a"}); found != second || err != nil {
		t.Errorf("Find gave another run, or %v", err)
	}
	if _, err := g.Find(first.Target()); !errors.Is(err, api.ErrStale) {
		t.Errorf("the old generation gave %v", err)
	}
	if _, err := g.Find(api.Target{Name: "b"}); !errors.Is(err, api.ErrNotFound) || hint.Of(err) != "the agents are a" {
		t.Errorf("an unknown name gave %v, with the hint %q", err, hint.Of(err))
	}
}

func TestAReservationCountsBeforeItsRunExists(t *testing.T) {
	g := newRegistry(t)
	reader := spec.Resolved{Name: "reader", Grants: spec.Grants{View: spec.View{Read: []string{"/work"}}}}
	owner := spec.Resolved{Name: "a", Grants: spec.Grants{Identity: "/work/id"}}
	for _, owner := range []spec.Resolved{owner, {Name: "a", SigningKey: "/work/key"}} {
		if err := g.Reserve("a", owner); err != nil {
			t.Fatal(err)
		}
		if err := g.Reserve("reader", reader); err == nil || !strings.Contains(err.Error(), "cannot let reader see") {
			t.Errorf("got %v", err)
		}
		g.Unreserve("a")
	}
	r := admit(t, g, reader, 1)
	if err := g.Reserve("a", owner); err == nil || !strings.Contains(err.Error(), "reader can read it") {
		t.Errorf("beside a live reader: %v", err)
	}
	finish(t, r, killed)
	if err := g.Reserve("a", owner); err != nil {
		t.Errorf("beside an ended reader: %v", err)
	}
}

func TestNoRunIsAdmittedOnTheWayOut(t *testing.T) {
	for _, leave := range []func(*Registry){(*Registry).BeginShutdown, func(g *Registry) { g.life.Close() }} {
		g := newRegistry(t)
		leave(g)
		_, err := g.Admit(state.Agent("a").Run(1), spec.Resolved{Name: "a"}, factsAfter(t))
		if !errors.Is(err, api.ErrShuttingDown) || g.Len() != 0 {
			t.Errorf("got %v, and %d agents", err, g.Len())
		}
	}
}

func TestAWaitEndsWithItsConditionItsContextOrTheSupervisor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRegistry(t)
		r := admit(t, g, spec.Resolved{Name: "a"}, 1)
		time.AfterFunc(time.Second, r.BarRestart)
		if s, err := r.Until(t.Context(), func(s State) bool { return s.NoRestart }); err != nil || !s.NoRestart {
			t.Errorf("the wait for a stop gave %v", err)
		}
		limited, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := r.Until(limited, State.CleanedUp); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("past its deadline: %v", err)
		}
		time.AfterFunc(time.Second, g.life.Exit)
		if _, err := r.Until(t.Context(), State.CleanedUp); !errors.Is(err, rpc.ErrLost) {
			t.Errorf("after the supervisor's exit: %v", err)
		}
	})
}

func TestASlowSubscriberHoldsUpNoReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRegistry(t)
		proceed := make(chan struct{})
		g.Subscribe(func(State) { <-proceed })
		r := admit(t, g, spec.Resolved{Name: "a"}, 1)
		go r.BarRestart()
		synctest.Wait()
		if g.States()[0].NoRestart {
			t.Error("a reader saw the change before the subscriber had dealt with it")
		}
		close(proceed)
		synctest.Wait()
		changes, _ := g.Changes()
		r.See(api.ScreenUpdate{Order: 1})
		if later, _ := g.Changes(); !r.State().NoRestart || changes != 1 || later != 1 {
			t.Errorf("%d changes were counted, and %d after a screen", changes, later)
		}
	})
}

func TestLocksExcludeOnlyTheSameKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Locks[string]
		start := time.Now()
		time.AfterFunc(time.Second, l.Lock("a"))
		l.Lock("b")()
		other := time.Since(start)
		l.Lock("a")()
		if same := time.Since(start); other != 0 || same != time.Second || len(l.held) != 0 {
			t.Errorf("another key took %s, the same key %s, and %d are kept", other, same, len(l.held))
		}
	})
}
