package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// order asks for an agent's next run.
type order struct {
	recipe spec.Resolved
	// secrets, if set, replace the agent's.
	secrets *spec.Secrets
	// created holds what the caller knows of the first event.
	created run.Created
	// client is a foreground run's.
	client *rpc.Conn
	// shares means that a live run of the same recipe will do.
	shares bool
}

// separate keeps the keeper's settings apart from the agent's, in a recipe from a belay that did not.
func (o *order) separate(dir statedir.Agent) error {
	secrets := o.secrets
	if secrets == nil {
		stored, err := runlog.LoadSecrets(dir)
		if err != nil {
			return nil //nolint:nilerr // the keeper says why they cannot be read
		}
		secrets = &stored
	}
	r, separated, err := resolve.Separate(o.recipe, *secrets)
	o.recipe = r
	if o.secrets != nil || len(separated.Models) != len(secrets.Models) {
		o.secrets = &separated
	}
	return err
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
	if err := o.separate(a.dir); err != nil {
		return nil, err
	}
	if err := s.admit(a, &o); err != nil {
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
	a.admitted = nil
	if err == nil && (s.shuttingDown || s.closing) {
		err = errShuttingDown
	}
	if err != nil {
		s.mu.Unlock()
		s.endWrites(dir)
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
func (s *server) admit(a *agent, o *order) (err error) {
	r := o.recipe
	var checks []run.Check
	if o.created.Substrate, checks = s.gate(*o); r.Substrate.Name == spec.Plain && o.client == nil {
		return hint.With(errors.New("cannot run a background agent on plain, which is the caller's own terminal"), "use belay run, or another --substrate")
	}
	if w := (*git.Worktree)(r.Worktree); w != nil && !w.Exists() {
		return hint.With(fmt.Errorf("cannot start %s: its worktree %s has been removed", r.Name, w.Path), "belay up makes it again, from its branch")
	}
	if err := preflight.Err(checks); err != nil {
		return err
	}
	o.created.Checks = slices.DeleteFunc(checks, func(c run.Check) bool { return c.Result == run.Pass })
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reserve(a, r)
}

// reserve checks a recipe against every other agent's, and in the same step makes it known
// to the checks that follow, since its run does not exist until later. The caller holds mu.
func (s *server) reserve(a *agent, r spec.Resolved) error {
	for _, name := range slices.Sorted(maps.Keys(s.agents)) {
		other := s.agents[name]
		if other.run != nil {
			if err := checkApart(r, other.run.recipe, !other.run.settled); err != nil {
				return err
			}
		}
		if other.admitted != nil {
			if err := checkApart(r, *other.admitted, true); err != nil {
				return err
			}
		}
	}
	a.admitted = &r
	return nil
}

// checkApart keeps each agent's identity and signing key out of the other's sight. live means that the other runs.
func checkApart(r, other spec.Resolved, live bool) error {
	if err := checkKeys(r, other, live); err != nil || other.Name == r.Name {
		return err
	}
	var err error
	switch {
	case other.Identity != "" && r.View.Exposes(other.Identity):
		err = fmt.Errorf("cannot let %s see %s: it is the identity of %s", r.Name, other.Identity, other.Name)
	case r.Identity != "" && live && other.View.Exposes(r.Identity):
		err = fmt.Errorf("cannot use the identity %s: the agent %s can read it", r.Identity, other.Name)
	default:
		return nil
	}
	return hint.With(err, "keep identities outside every agent's paths")
}

// create writes a run's folder up to its first event, and returns with its lock held.
func (s *server) create(dir statedir.Run, o order) (_ *runlog.Journal, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot create a run of %s: %w", o.recipe.Name, err)
		}
	}()
	a, ledger := dir.Agent(), trust.Of(s.dir)
	if err := errors.Join(ledger.Upgrade(), os.MkdirAll(string(dir), 0o700), os.MkdirAll(a.Home(), 0o700)); err != nil {
		return nil, err
	}
	if err := ledger.Begin(dir, o.recipe.View.Write, time.Now()); err != nil {
		return nil, err
	}
	if o.recipe.Identity == "" {
		if err := s.hub.Enrol(s.ctx, a.Identity(), a.Name(), statedir.HubFromIdentity); err != nil {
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
	journal, err := runlog.Open(s.ctx, dir)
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
func (s *server) openPane(journal *runlog.Journal, t *tracked, client *rpc.Conn) error {
	ctx, cancel := context.WithTimeout(s.ctx, paneTimeout)
	defer cancel()
	defer proc.TrimSoon()
	created := journal.Facts().Created
	request := adapters.Spec{ID: created.PaneID, Title: created.Name, Argv: []string{s.executable, api.KeeperCommand, string(t.dir)}}
	var e run.Opened
	adapter, err := s.substrates.get(t.recipe.Substrate)
	if t.recipe.Substrate.Name == spec.Plain {
		e.Pane, err = api.OpenPlain.Call(ctx, client, request)
	} else if err == nil {
		e.Pane, err = adapter.Open(ctx, request)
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
	if client != nil && t.recipe.Substrate.Name != spec.Plain {
		_, _ = api.Show.Call(ctx, client, api.Location{Target: api.Target{Name: created.Name, Generation: created.Generation}, Substrate: t.recipe.Substrate, Pane: e.Pane})
	}
	return journal.Record(e)
}
