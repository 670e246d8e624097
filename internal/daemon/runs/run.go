package runs

import (
	"context"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// A Run is one generation of an agent. It is safe for concurrent use.
type Run struct {
	// Dir and Recipe never change. The Recipe has no name if it could not be read.
	Dir    statedir.Run
	Recipe spec.Resolved

	registry *Registry
	state    wait.Value[State]

	// updating puts the updates in order, and guards announced. Readers do not take it.
	updating sync.Mutex
	// announced describes the last state that subscribers were told of.
	announced changeKey
}

// Name returns the agent's name.
func (r *Run) Name() string { return r.Dir.Agent().Name() }

// Target names this very generation.
func (r *Run) Target() api.Target { return api.Target{Name: r.Name(), Generation: r.Dir.Generation()} }

// State returns the present state.
func (r *Run) State() State { return r.state.Get() }

// Facts returns what the run's events add up to so far.
func (r *Run) Facts() run.Facts { return r.State().Facts }

// Until returns the state once holds accepts it. With an error it returns the last state seen.
// The error is rpc.ErrLost if the supervisor exits first, so that a client asks the next supervisor.
func (r *Run) Until(ctx context.Context, holds func(State) bool) (State, error) {
	for {
		state, changed := r.state.Watch()
		if holds(state) {
			return state, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return state, ctx.Err()
		case <-r.registry.life.Context().Done():
			return state, rpc.ErrLost
		}
	}
}

// update changes the state. Subscribers hear of the change before any reader can see it,
// so what they start is under way before a client learns of the change and leaves.
func (r *Run) update(change func(*State)) {
	r.updating.Lock()
	defer r.updating.Unlock()
	next := r.state.Get()
	before := next.Facts
	change(&next)
	if r.InPod() {
		next.Facts = fromPod(next.Facts, before)
	}
	if next.Phase == Backoff && (next.NoRestart || next.Superseded) {
		next.Phase = Done
	}
	if next.changeKey() == r.announced {
		r.state.Set(next)
		return
	}
	r.announced = next.changeKey()
	for _, subscriber := range r.registry.subscribers {
		subscriber(next)
	}
	r.state.Set(next)
	r.registry.NoteChange()
}

// Announce tells subscribers and clients of the state again, although it has not changed.
func (r *Run) Announce() {
	r.update(func(*State) { r.announced = changeKey{} })
}

// Launched moves the run from Launching to Live, with the facts that say how the opening of its pane went.
func (r *Run) Launched(f run.Facts) {
	r.update(func(s *State) {
		s.Phase = Live
		s.Facts = f
	})
}

// KeeperGone moves the run from Live to Cleaning.
func (r *Run) KeeperGone() {
	r.update(func(s *State) { s.Phase = Cleaning })
}

// Ended takes the final facts of a run in Cleaning, and decides whether the supervisor is to restart it.
// Clients see the end only after Finish.
func (r *Run) Ended(f run.Facts) (restart lifecycle.Decision) {
	r.update(func(s *State) {
		s.Facts = f
		s.Keeper = nil
		s.NoRestart = s.NoRestart || f.Held
		if s.NoRestart || s.Foreground() {
			return
		}
		restart = f.Next(r.Recipe.Restart)
		if restart.Restart {
			s.RestartAt = f.Since.Add(restart.Delay)
		}
	})
	return restart
}

// Finish moves the run from Cleaning to Backoff if a restart is due, and otherwise to Done.
func (r *Run) Finish() {
	r.update(func(s *State) {
		s.Phase = Backoff
		if s.RestartAt.IsZero() {
			s.Phase = Done
		}
	})
}

// BarRestart records that an operator has stopped the run. It ends a Backoff.
func (r *Run) BarRestart() {
	r.update(func(s *State) { s.NoRestart = true })
}

// Learn takes facts from the keeper, unless later ones have overtaken them.
func (r *Run) Learn(f run.Facts) {
	r.update(func(s *State) { s.learn(f) })
}

func (s *State) learn(f run.Facts) {
	if !s.CleanedUp() && f.Events >= s.Facts.Events {
		s.Facts = f
	}
}

// Amended takes the facts of an ended run whose trace the supervisor has added to.
func (r *Run) Amended(f run.Facts) {
	r.update(func(s *State) {
		s.Facts = f
		s.NoRestart = s.NoRestart || f.StopSignal != ""
	})
}

// See takes a screen, unless a later one has overtaken it.
func (r *Run) See(sight api.ScreenUpdate) {
	r.update(func(s *State) {
		if sight.Order > s.Seen.Order {
			s.Seen = sight
		}
	})
}

// SetStuck records whether the keeper stays suspended.
func (r *Run) SetStuck(stuck bool) {
	r.update(func(s *State) {
		if !stuck {
			s.StuckSince = time.Time{}
		} else if !s.Stuck() {
			s.StuckSince = time.Now().UTC()
		}
	})
}

// SetOverdue records why the keeper is about to be killed. It returns false if the run has ended by itself.
func (r *Run) SetOverdue(why string) (ok bool) {
	r.update(func(s *State) {
		ok = s.Facts.Ended == nil
		if ok {
			s.Overdue = why
		}
	})
	return ok
}
