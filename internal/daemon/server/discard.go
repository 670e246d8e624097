package server

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/runner"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/work"
)

func (s *server) addDiscardHandlers(h rpc.Handlers) {
	api.Discard.Handle(h, s.discard)
	api.Restore.Handle(h, s.restore)
	api.ListDiscarded.Handle(h, func(context.Context, rpc.None) ([]api.Discarded, error) {
		return work.Discarded(s.dir)
	})
	api.Purge.Handle(h, func(_ context.Context, name string) ([]api.Discarded, error) {
		gone, err := work.Purge(s.dir, func(d api.Discarded) bool { return d.Name == name })
		if err == nil && len(gone) == 0 {
			err = work.NotDiscarded(name)
		}
		return gone, err
	})
}

// discard stops an agent with no grace, since its work is not wanted, and throws that work away.
func (s *server) discard(ctx context.Context, p api.DiscardParams) (api.Discarded, error) {
	if d, gone, err := s.items.discardUnstarted(ctx, p); gone || err != nil {
		return d, err
	}
	r, err := s.runs.Find(p.Target)
	if err == nil {
		err = runner.CheckDiscardable(r)
	}
	if err != nil {
		return api.Discarded{}, err
	}
	live := !r.State().CleanedUp()
	if !p.DryRun {
		if _, err := s.items.stop(ctx, api.StopParams{Target: p.Target, Why: "it was discarded"}); err != nil {
			return api.Discarded{}, fmt.Errorf("cannot discard %s: %w", p.Name, err)
		}
	}
	d, err := s.runner.Discard(p)
	d.Stopped = live
	return d, err
}

func (s *server) restore(ctx context.Context, name string) (run.Status, error) {
	return s.runner.Restore(ctx, name)
}
