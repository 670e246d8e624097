package server

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
)

// keeperPatience is how long past the grace a keeper may take before it is killed.
const keeperPatience = 15 * time.Second

func (s *server) stop(ctx context.Context, p api.StopParams) (run.Status, error) {
	a, done := s.claim(p.Name) // so that no restart slips in between finding the run and holding it
	s.mu.Lock()
	t, err := s.find(p.Target)
	if err == nil {
		a.run.held = true
	}
	s.mu.Unlock()
	done()
	if err != nil {
		return run.Status{}, err
	}
	return s.end(ctx, t, p)
}

// end stops a run, bars its restart, and returns when its tree is gone. The
// stop goes on if ctx ends first.
func (s *server) end(ctx context.Context, t *tracked, p api.StopParams) (run.Status, error) {
	done := make(chan struct{})
	s.change(t, func() {
		t.held = true
		if s.closing {
			return
		}
		s.tasks.Go(func() {
			defer close(done)
			_ = os.WriteFile(t.dir.Held(), nil, 0o600) // for a successor, if the trace cannot say so in time
			s.enforceStop(t, p)
			if !s.facts(t).Held {
				s.amend(t.agent, t.dir, func(j *runlog.Journal) { j.Note(run.Held{}) })
			}
		})
	})
	select {
	case <-done:
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	st, err := s.until(ctx, t, func() bool { return t.settled })
	if err == nil && !st.TreeGone {
		err = fmt.Errorf("cannot see %s end: a process of it has not died of SIGKILL", st.Name)
	}
	return st, err
}

// enforceStop asks the keeper, and kills it if it does not do as asked.
func (s *server) enforceStop(t *tracked, p api.StopParams) {
	deadline := time.Now().Add(p.Grace)
	ctx, cancel := context.WithDeadline(s.ctx, deadline.Add(keeperPatience))
	defer cancel()
	_ = s.facts(t).Keeper.Signal(syscall.SIGCONT)
	_, _ = askKeeper(ctx, s, t, api.KeeperStop, func() api.StopParams {
		return api.StopParams{Grace: time.Until(deadline), Why: p.Why}
	})
	settled := func() bool { return t.settled }
	if _, err := s.until(ctx, t, settled); err != nil && s.ctx.Err() == nil {
		_ = s.facts(t).Keeper.Signal(syscall.SIGKILL)
		_, _ = s.until(s.ctx, t, settled)
	}
}

// shutdown ends every run and then the server. An end that is still pending
// stays on disk, for the next supervisor.
func (s *server) shutdown(ctx context.Context, p api.StopParams) (api.Overview, error) {
	_ = os.WriteFile(s.dir.ShutdownMark(), nil, 0o600) // without it, a keeper could at worst start another supervisor
	s.mu.Lock()
	s.shuttingDown = true
	var live []*tracked
	for _, t := range s.current() {
		// A foreground run is restarted by its owner.
		if !t.settled || !t.restartAt.IsZero() || t.agent.pending > 0 || t.facts.Created.Owner.Alive() {
			live = append(live, t)
		}
	}
	s.mu.Unlock()
	overview := api.Overview{SupervisorPID: s.self.PID, Agents: make([]run.Status, len(live))}
	errs := make([]error, len(live))
	var stops sync.WaitGroup
	for i, t := range live {
		stops.Go(func() { overview.Agents[i], errs[i] = s.end(context.WithoutCancel(ctx), t, p) })
	}
	stops.Wait()
	s.exit()
	for _, err := range errs {
		if err != nil {
			return overview, err
		}
	}
	return overview, nil
}
