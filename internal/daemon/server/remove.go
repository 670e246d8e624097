package server

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/base/fspath"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/statedir"
)

// remove forgets an ended agent. If it fails, the agent keeps its name, and can be removed again.
func (s *server) remove(_ context.Context, target api.Target) (rpc.None, error) {
	a, done := s.claim(target.Name)
	defer done()
	a.pruning.Lock()
	defer a.pruning.Unlock()
	t, err := s.withdraw(target)
	if err != nil {
		return rpc.None{}, err
	}
	if err := s.removeAgent(a.dir); err != nil {
		s.change(t, func() { a.run = t })
		err = fmt.Errorf("cannot remove all of %s: %w", target.Name, err)
		return rpc.None{}, hint.With(err, "when that is mended, repeat belay rm %s", target.Name)
	}
	return rpc.None{}, nil
}

// withdraw takes an ended run out of every other caller's sight, and bars its restart.
func (s *server) withdraw(target api.Target) (*tracked, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.find(target)
	switch {
	case err != nil:
		return nil, err
	case !t.settled:
		err = fmt.Errorf("cannot remove %s: it is %s", target.Name, t.status().State)
		return nil, hint.With(err, "end it first with belay stop %s", target.Name)
	case t.agent.pending > 0:
		err = fmt.Errorf("cannot remove %s: the hub has not confirmed the end of its session", target.Name)
		return nil, hint.With(err, "try again when the hub is back, or the session has expired, within about 90 s")
	}
	t.held = true
	t.agent.run = nil
	t.broadcast()
	return t, nil
}

// removeAgent deletes the record of the agent's last run at the very end. Until then a failure or a kill leaves
// an agent that can be removed again, and no new agent can take its name and find its memory.
// The bulk goes first, since on a full disk the hub needs that room to erase anything.
func (s *server) removeAgent(dir statedir.Agent) error {
	if err := removeBulk(dir); err != nil {
		return err
	}
	if err := s.eraseMemory(dir.Name()); err != nil {
		return fmt.Errorf("cannot erase its memory: %w", err)
	}
	if !fspath.MayExist(string(dir)) {
		return nil
	}
	return dir.Remove()
}

// removeBulk deletes the agent's earlier runs, and all that the agent itself could fill.
func removeBulk(dir statedir.Agent) error {
	runs, err := dir.Runs()
	errs := []error{err, statedir.RemoveAll(dir.Home())}
	for i, r := range runs {
		paths := []string{string(r)}
		if i == len(runs)-1 {
			paths = []string{r.Temp(), r.Artifacts(), filepath.Dir(r.Recording())}
		}
		for _, path := range paths {
			errs = append(errs, statedir.RemoveAll(path))
		}
	}
	return errors.Join(errs...)
}
