package server

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// keptForeground is how many ended foreground runs with made-up names are kept as evidence.
const keptForeground = 20

var noTime time.Time

// errHeld refuses the restart of a foreground run that an operator has stopped.
var errHeld = errors.New("it has been stopped")

func (p *peer) spawn(ctx context.Context, params api.SpawnParams) (run.Status, error) {
	<-p.ready
	name := params.Recipe.Name
	if err := spec.CheckName(name); err != nil {
		return run.Status{}, err
	}
	o := order{recipe: params.Recipe, secrets: &params.Secrets, created: run.Created{
		Request: params.Request, Operator: params.Streak == 0, Streak: params.Streak, Owner: params.Owner,
		Tether: params.Tether, Declared: params.Recipe.Origin.Team != "",
	}}
	if o.shares = params.Owner.PID == 0; !o.shares {
		o.client = p.conn
		p.pruneForeground()
	}
	t, err := p.next(name, params.Request, func(last *tracked) (order, error) {
		if last != nil && last.held && params.Streak > 0 {
			return o, errHeld
		}
		if err := o.vacancy(last); err != nil {
			return o, err
		}
		return o.after(last, params)
	})
	if errors.Is(err, errHeld) {
		t, err = p.lookup(api.Target{Name: name})
	}
	if err != nil {
		return run.Status{}, err
	}
	return p.awaitBoot(ctx, t, params.NoWait)
}

// next launches what decide, with mu held, makes of an agent's last run. A
// repeated request gets the run that it has already made.
func (s *server) next(name, request string, decide func(last *tracked) (order, error)) (*tracked, error) {
	a, done := s.claim(name)
	defer done()
	s.mu.Lock()
	if t := a.run; t != nil && request != "" && t.facts.Created.Request == request {
		s.mu.Unlock()
		return t, nil
	}
	o, err := decide(a.run)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return s.launch(a, o)
}

// awaitBoot answers for a new run. A first run that never started leaves nothing behind.
func (s *server) awaitBoot(ctx context.Context, t *tracked, noWait bool) (run.Status, error) {
	var f run.Facts
	st, err := s.until(ctx, t, func() bool {
		f = t.facts
		if f.Launched && f.Created.Background() {
			s.brief = false
		}
		return t.settled || f.Ended == nil && f.Booted || f.Launched && noWait
	})
	if err != nil {
		return st, err
	}
	if !f.Launched && st.EndReason == lifecycle.LaunchFailed && st.Generation == 1 {
		_, _ = s.remove(ctx, api.Target{Name: st.Name, Generation: 1}) // it stays if an end is pending
	}
	return st, nil
}

func (s *server) restart(ctx context.Context, p api.RestartParams) (run.Status, error) {
	s.mu.Lock()
	last, err := s.find(api.Target{Name: p.Name})
	repeated := err == nil && p.Request != "" && last.facts.Created.Request == p.Request
	s.mu.Unlock()
	if repeated {
		return s.awaitBoot(ctx, last, p.NoWait)
	}
	if last, err = s.lookup(p.Target); err != nil {
		return run.Status{}, err
	}
	if s.facts(last).Created.Owner.PID != 0 {
		return run.Status{}, hint.With(fmt.Errorf("cannot restart %s: it belongs to a foreground belay run", p.Name), "run that command again")
	}
	if _, err := s.end(ctx, last, p.StopParams); err != nil {
		return run.Status{}, err
	}
	t, err := s.next(p.Name, p.Request, func(now *tracked) (order, error) {
		if now != last {
			return order{}, fmt.Errorf("cannot restart %s: someone else has just restarted or removed it", p.Name)
		}
		o, err := last.successor(run.Created{Request: p.Request, Operator: true})
		if p.Recipe != nil {
			o.recipe, o.secrets = *p.Recipe, p.Secrets
		}
		return o, err
	})
	if err != nil {
		return run.Status{}, err
	}
	return s.awaitBoot(ctx, t, p.NoWait)
}

// successor orders the next run from the captured recipe.
func (t *tracked) successor(e run.Created) (order, error) {
	if t.recipe.Name == "" {
		return order{}, hint.With(errors.New("cannot restart an agent whose recipe cannot be read"), "spawn it again")
	}
	// A conversation that the harness could not come up with is not tried again.
	if t.facts.Booted || !t.facts.Launched {
		e.Resume = t.facts.Conversation
	}
	if tether := t.facts.Created.Tether; !e.Operator || tether.Alive() {
		e.Tether = tether
	}
	o := order{recipe: t.recipe, created: e}
	o.recipe.Policy = t.facts.PolicyOr(t.recipe.Policy)
	return o, nil
}

// applyRestart gives a settled run its successor if its policy says so, and
// keeps trying while that cannot be created.
func (s *server) applyRestart(t *tracked, d lifecycle.Decision) {
	var due time.Time
	s.change(t, func() { due = t.restartAt })
	superseded := func() bool { return t.held || t.agent.run != t }
	for ; ; due = time.Now().Add(retryLaunch) {
		ctx, cancel := context.WithDeadline(s.ctx, due)
		_, err := s.until(ctx, t, superseded)
		cancel()
		if err == nil || s.ctx.Err() != nil {
			return
		}
		_, err = s.next(t.agent.dir.Name(), "", func(*tracked) (order, error) {
			if superseded() {
				return order{}, errors.New("it is no longer wanted")
			}
			return t.successor(run.Created{Streak: d.Streak, Tokens: t.facts.Tokens})
		})
		if err == nil {
			return
		}
		log.Printf("cannot restart %s: %v", t.agent.dir.Name(), err)
	}
}

const retryLaunch = 10 * time.Second

// pruneForeground forgets the oldest ended runs that nobody named.
func (s *server) pruneForeground() {
	s.mu.Lock()
	old := slices.DeleteFunc(s.current(), func(t *tracked) bool { return !t.settled || !t.recipe.Unnamed })
	slices.SortFunc(old, func(a, b *tracked) int { return b.facts.StartedAt.Compare(a.facts.StartedAt) })
	s.mu.Unlock()
	for _, t := range old[min(len(old), keptForeground):] {
		_, _ = s.remove(s.ctx, api.Target{Name: t.recipe.Name, Generation: t.dir.Generation()})
	}
}
