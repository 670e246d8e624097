package server

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/retention"
)

const pruneEvery = time.Hour

func (s *server) prune(ctx context.Context, p retention.Request) ([]retention.Removed, error) {
	s.mu.Lock()
	agents := s.current()
	s.mu.Unlock()
	all := []retention.Removed{}
	for _, t := range agents {
		if ctx.Err() != nil {
			return all, ctx.Err()
		}
		if r := s.pruneAgent(t.agent, p); r != (retention.Removed{Agent: r.Agent}) {
			all = append(all, r)
		}
	}
	reserve.Keep(string(s.dir))
	return all, nil
}

func (s *server) pruneAgent(a *agent, p retention.Request) retention.Removed {
	a.pruning.Lock()
	defer a.pruning.Unlock()
	s.mu.Lock()
	t := a.run
	live := t != nil && !t.settled
	s.mu.Unlock()
	if t == nil {
		return retention.Removed{}
	}
	t.signing.Lock()
	defer t.signing.Unlock()
	return p.Limits.Prune(t.dir, live, p.DryRun)
}

// keepPruning keeps its time on disk, since most supervisors live for less than an hour.
func (s *server) keepPruning() {
	var await time.Duration
	if last, err := os.Stat(s.dir.PruneMark()); err == nil {
		await = min(pruneEvery, pruneEvery-time.Since(last.ModTime()))
	}
	select {
	case <-s.recovered:
	case <-s.ctx.Done():
	}
	for ; wait.Sleep(s.ctx, await); await = pruneEvery {
		limits, err := retention.Load(s.dir)
		if err != nil {
			log.Printf("cannot prune: %v", err)
			continue
		}
		all, err := s.prune(s.ctx, retention.Request{Limits: limits})
		for _, r := range all {
			if r.Error != "" {
				log.Printf("%s: %s", r.Agent, r.Error)
			}
		}
		if err == nil {
			_ = os.WriteFile(s.dir.PruneMark(), nil, 0o600)
		}
	}
}
