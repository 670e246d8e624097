package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/spell"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// agent is a name.
type agent struct {
	dir statedir.Agent
	// changing is held, outside the server's mu, by whoever gives it a run or removes it.
	changing sync.Mutex
	// pruning is held by whoever prunes its runs or removes it.
	pruning sync.Mutex
	// run is the current generation, or nil before the first.
	run *tracked
	// admitted is the recipe of its next run, from the checks before that run until it exists.
	admitted *spec.Resolved
	// pending counts its runs whose session end is being retried.
	pending int
	// news is the server's.
	news *news
}

// tracked is a run, as far as the supervisor knows it.
type tracked struct {
	agent  *agent
	dir    statedir.Run
	recipe spec.Resolved

	// delegating is held, outside mu, while its agent starts another.
	delegating sync.Mutex

	facts  run.Facts
	keeper *rpc.Conn
	health keeperHealth
	// sight is the latest screen, and seen whether there has been one.
	sight api.Sight
	seen  bool
	looks int
	// held means that an operator has asked for its end, and so for no restart.
	held bool
	// settled means that its keeper has gone and all that it left is dealt with.
	settled   bool
	restartAt time.Time

	// signing is held, outside the server's mu, by whoever writes its receipts.
	signing sync.Mutex

	// announced is what the server's news last told of it.
	announced headline
	// alerted is when it entered the last state that raised an alert, and alerting whether that is under way.
	alerted  time.Time
	alerting bool
	// changed is closed and replaced at each change.
	changed chan struct{}
	// moved hints that the pane was written to, and unsent that the keeper lacks the latest screen.
	moved, unsent chan struct{}
}

func newTracked(a *agent, dir statedir.Run, r spec.Resolved, f run.Facts) *tracked {
	return &tracked{agent: a, dir: dir, recipe: r, facts: f, changed: make(chan struct{}), moved: make(chan struct{}, 1), unsent: make(chan struct{}, 1)}
}

func (t *tracked) broadcast() {
	close(t.changed)
	t.changed = make(chan struct{})
	t.announce()
}

func (t *tracked) resend() { wait.Nudge(t.unsent) }

// learn takes facts from the keeper, unless later ones have overtaken them.
func (t *tracked) learn(f run.Facts) {
	if !t.settled && f.Events >= t.facts.Events {
		t.facts = f
	}
	t.broadcast()
}

// status shows a run as ended only once none of its processes is left.
func (t *tracked) status() run.Status {
	st, b := t.facts.Status, t.facts.PolicyOr(t.recipe.Policy).Budget
	st.Budget = run.Budget{Tokens: b.Tokens, SessionMinutes: b.SessionMinutes, MessagesPerHour: b.MessagesPerHour}
	if st.State == lifecycle.Ended && !t.settled {
		st.State, st.KeeperPID = lifecycle.Stopping, t.facts.Keeper.PID
	}
	if t.health.stuck() && t.facts.Ended == nil {
		st.State, st.Detail, st.Inferred, st.Since = lifecycle.Stalled, "keeper_suspended", false, t.health.stuckSince
	}
	if t.settled && !t.held {
		st.RestartAt, st.CrashLoop = t.restartAt, t.facts.Next(t.recipe.Restart).CrashLoop
	}
	st.Outcome = st.Judge().Outcome
	return st
}

func (s *server) current() []*tracked {
	var all []*tracked
	for _, name := range slices.Sorted(maps.Keys(s.agents)) {
		if t := s.agents[name].run; t != nil {
			all = append(all, t)
		}
	}
	return all
}

// find returns the run that a target means. The caller holds mu.
func (s *server) find(target api.Target) (*tracked, error) {
	a := s.agents[target.Name]
	if a == nil || a.run == nil {
		return nil, s.unknown(target.Name)
	}
	if err := lifecycle.CheckGeneration(target.Generation, a.run.dir.Generation()); err != nil {
		return nil, fmt.Errorf("%s: %w", target.Name, err)
	}
	return a.run, nil
}

func (s *server) unknown(name string) error {
	err := fmt.Errorf("there is no agent named %.60q", name)
	var names []string
	for _, t := range s.current() {
		names = append(names, t.dir.Agent().Name())
	}
	switch {
	case len(names) == 0:
		return hint.With(err, "start one with belay spawn NAME -- COMMAND")
	case len(names) <= 5:
		return hint.With(err, "the agents are %s", strings.Join(names, ", "))
	}
	return hint.With(err, "the nearest name is %s; belay status lists them all", spell.Nearest(name, names))
}

func (s *server) lookup(target api.Target) (*tracked, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(target)
}

// claim returns the agent of a name, new if need be, with changing held until done is called.
func (s *server) claim(name string) (a *agent, done func()) {
	for {
		s.mu.Lock()
		if a = s.agents[name]; a == nil {
			a = &agent{dir: s.dir.Agent(name), news: &s.news}
			s.agents[name] = a
		}
		s.mu.Unlock()
		a.changing.Lock()
		s.mu.Lock()
		still := s.agents[name] == a
		s.mu.Unlock()
		if still {
			return a, func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				if a.run == nil {
					delete(s.agents, name)
				}
				a.changing.Unlock()
			}
		}
		a.changing.Unlock()
	}
}

// until waits for a condition on a run, which is tested with mu held, and returns the status then.
func (s *server) until(ctx context.Context, t *tracked, holds func() bool) (run.Status, error) {
	for {
		s.mu.Lock()
		ok, st, changed := holds(), t.status(), t.changed
		s.mu.Unlock()
		if ok {
			return st, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return st, ctx.Err()
		case <-s.ctx.Done():
			return st, rpc.ErrLost
		}
	}
}

// change changes a run with mu held, and tells whoever waits on it.
func (s *server) change(t *tracked, do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	t.broadcast()
}

func (s *server) facts(t *tracked) run.Facts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return t.facts
}
