package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/atomicfile"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/ready"
	"github.com/belay/belay/internal/recipe"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/state"
)

// order asks for an agent's next run.
type order struct {
	recipe recipe.Recipe
	// secrets, if set, replace the agent's.
	secrets *recipe.Secrets
	// created holds what the caller knows of the first event.
	created run.Created
	// client is a foreground run's.
	client *control.Conn
	// shares means that a live run of the same recipe will do.
	shares bool
}

// launch gives a claimed agent its next run, and returns once the pane is on
// record. If the pane cannot be opened, the run is returned and ends as failed.
func (s *server) launch(a *agent, o order) (*tracked, error) {
	if o.recipe.Origin.Singleton != "" {
		s.singletons.Lock()
		defer s.singletons.Unlock()
	}
	if t, err := s.twin(o); t != nil || err != nil {
		return t, err
	}
	if err := s.admit(&o); err != nil {
		return nil, err
	}
	dir := a.dir.Run(1)
	if a.run != nil {
		dir = a.dir.Run(a.run.dir.Generation() + 1)
	}
	journal, err := s.create(dir, o)
	if err == nil {
		defer journal.Close()
	}
	s.mu.Lock()
	if err == nil && (s.shuttingDown || s.closing) {
		err = errShuttingDown
	}
	if err != nil {
		s.mu.Unlock()
		if a.run == nil {
			return nil, errors.Join(err, a.dir.Remove())
		}
		return nil, errors.Join(err, os.RemoveAll(string(dir)))
	}
	t := newTracked(a, dir, o.recipe, journal.Facts())
	if a.run != nil {
		a.run.restartAt = noTime
		a.run.broadcast()
	}
	a.run = t
	release := s.hold()
	s.tasks.Add(1)
	s.mu.Unlock()

	if err := s.openPane(journal, t, o.client); err != nil {
		journal.Note(run.Ended{Reason: lifecycle.LaunchFailed, Error: err.Error(), Hint: hint.Of(err), Transient: true, TreeGone: true})
	}
	s.change(t, func() { t.facts = journal.Facts() })
	go func() {
		defer s.tasks.Done()
		s.track(t, release)
	}()
	return t, nil
}

var errShuttingDown = errors.New("cannot start an agent: belay is shutting down")

// admit refuses an order before anything is written for it.
func (s *server) admit(o *order) (err error) {
	r := o.recipe
	var checks []run.Check
	if o.created.Substrate, checks = s.gate(*o); r.Substrate.Name == recipe.Plain && o.client == nil {
		return hint.With(errors.New("cannot run a background agent on plain, which is the caller's own terminal"), "use belay run, or another --substrate")
	}
	if w := r.Worktree; w != nil && !w.Exists() {
		return hint.With(fmt.Errorf("cannot start %s: its worktree %s has been removed", r.Name, w.Path), "belay up makes it again, from its branch")
	}
	if err := ready.Err(checks); err != nil {
		return err
	}
	o.created.Checks = slices.DeleteFunc(checks, func(c run.Check) bool { return c.Result == run.Pass })
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.current() {
		other := t.recipe
		if err := checkKeys(r, other, !t.settled); err != nil {
			return err
		}
		switch {
		case other.Name == r.Name:
		case other.Identity != "" && r.View.Exposes(other.Identity):
			return hint.With(fmt.Errorf("cannot let %s see %s: it is the identity of %s", r.Name, other.Identity, other.Name), "keep identities outside every agent's paths")
		case r.Identity != "" && !t.settled && other.View.Exposes(r.Identity):
			return hint.With(fmt.Errorf("cannot use the identity %s: the agent %s can read it", r.Identity, other.Name), "keep identities outside every agent's paths")
		}
	}
	return nil
}

// create writes a run's folder up to its first event, and returns with its lock held.
func (s *server) create(dir state.Run, o order) (_ *run.Journal, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot create a run of %s: %w", o.recipe.Name, err)
		}
	}()
	a := dir.Agent()
	if err := errors.Join(os.MkdirAll(string(dir), 0o700), os.MkdirAll(a.Home(), 0o700)); err != nil {
		return nil, err
	}
	if o.recipe.Identity == "" {
		if err := s.hub.Enrol(s.ctx, a.Identity(), a.Name(), state.HubFromIdentity); err != nil {
			return nil, err
		}
	}
	if err := atomicfile.WriteJSON(dir.Recipe(), o.recipe); err != nil {
		return nil, err
	}
	if o.secrets != nil {
		if err := atomicfile.WriteJSON(a.Secrets(), o.secrets); err != nil {
			return nil, err
		}
	}
	e := o.created
	if err := s.stamp(&e, dir, o.recipe); err != nil {
		return nil, err
	}
	journal, err := run.Open(s.ctx, dir)
	if err != nil {
		return nil, err
	}
	e.Name, e.Generation, e.Executable, e.Harness, e.Dir = a.Name(), dir.Generation(), s.executable, o.recipe.Harness.Name, o.recipe.View.Dir
	e.Role, e.Team, e.Manager = o.recipe.Seat.Role, o.recipe.Origin.Team, o.recipe.Origin.Manager
	e.PaneID = fmt.Sprintf("%s-%d-%s", e.Name, e.Generation, strings.ToLower(rand.Text()[:6]))
	if err := journal.Record(e); err != nil {
		return nil, errors.Join(err, journal.Close())
	}
	return journal, nil
}

// openPane starts the keeper, which waits for the journal's lock.
func (s *server) openPane(journal *run.Journal, t *tracked, client *control.Conn) error {
	ctx, cancel := context.WithTimeout(s.ctx, paneTimeout)
	defer cancel()
	defer proc.TrimSoon()
	created := journal.Facts().Created
	spec := adapters.Spec{ID: created.PaneID, Title: created.Name, Argv: []string{s.executable, control.KeeperCommand, string(t.dir)}}
	var e run.Opened
	adapter, err := s.substrates.get(t.recipe.Substrate)
	if t.recipe.Substrate.Name == recipe.Plain {
		e.Pane, err = control.OpenPlain.Call(ctx, client, spec)
	} else if err == nil {
		e.Pane, err = adapter.Open(ctx, spec)
	}
	if err != nil {
		return err
	}
	if e.Process, err = proc.Find(e.Pane.PID); err == nil && e.Pane.ServerPID != 0 {
		e.Server, err = proc.Find(e.Pane.ServerPID)
	}
	if err != nil {
		return fmt.Errorf("cannot find the pane that was opened: %w", err)
	}
	if client != nil && t.recipe.Substrate.Name != recipe.Plain {
		_, _ = control.Show.Call(ctx, client, control.Location{Target: control.Target{Name: created.Name, Generation: created.Generation}, Substrate: t.recipe.Substrate, Pane: e.Pane})
	}
	return journal.Record(e)
}
