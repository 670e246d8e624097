package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/work"
)

// Remove implements service.Agents. The agent's branch stays, so its work is fetched first.
func (s *Service) Remove(ctx context.Context, t api.Target) error {
	if _, err := s.bring(ctx, t.Name); err != nil {
		return hint.With(fmt.Errorf("cannot remove %s: %w", t.Name, err), "to throw its work away, run belay discard")
	}
	if err := s.Service.Remove(ctx, t); err != nil {
		return err
	}
	return s.forget(ctx, t.Name)
}

// forget deletes this machine's files on an agent, unless the cluster has one of that name or can restore one.
func (s *Service) forget(ctx context.Context, name string) error {
	folder, err := s.folder(ctx, name)
	if err != nil || !fspath.Exists(string(folder)) {
		return err
	}
	if _, err := s.statusOf(ctx, api.Target{Name: name}); !errors.Is(err, api.ErrNotFound) {
		return err
	}
	kept, err := s.Discarded(ctx)
	if err != nil || slices.ContainsFunc(kept, func(d api.Discarded) bool { return d.Name == name }) {
		return err
	}
	return os.RemoveAll(string(folder))
}

// Discard implements service.Discards. The controller keeps the work, and the branch on this machine goes.
func (s *Service) Discard(ctx context.Context, p api.DiscardParams) (api.Discarded, error) {
	if p.KeepBranch && !p.DryRun { // the branch must have all that the agent has done
		if err := s.stopAndBring(ctx, p.Target); err != nil {
			return api.Discarded{}, fmt.Errorf("cannot discard %s: %w", p.Name, err)
		}
	}
	c, err := s.findCopy(ctx, p.Name)
	if err != nil && !errors.Is(err, api.ErrNotFound) {
		return api.Discarded{}, err
	}
	d, err := s.Service.Discard(ctx, p)
	d.Deleted, d.Kept = nil, nil // those are the controller's
	if err != nil || c.record == nil {
		return d, err
	}
	if here, _ := work.Latest(c.folder); d.Work == nil || here.Commit != d.Work.Commit {
		loss := d // the controller has measured later work than this machine has
		err = work.DiscardCopy(ctx, s.store(), c.folder, c.Clone, p, &loss)
		d.Deleted, d.Kept = loss.Deleted, loss.Kept
		return d, err
	}
	err = work.DiscardCopy(ctx, s.store(), c.folder, c.Clone, p, &d)
	return d, err
}

func (s *Service) stopAndBring(ctx context.Context, t api.Target) error {
	if _, err := s.Service.Stop(ctx, api.StopParams{Target: t, Why: "it was discarded"}); err != nil {
		return err
	}
	_, err := s.bring(ctx, t.Name)
	return err
}

// Restore implements service.Discards.
func (s *Service) Restore(ctx context.Context, name string) (run.Status, error) {
	st, err := s.Service.Restore(ctx, name)
	if err != nil {
		return st, err
	}
	c, err := s.findCopy(ctx, name)
	if err != nil || c.record == nil || c.there.Work.Commit == "" {
		return st, err
	}
	w, err := s.fetch(ctx, c)
	st.Work = &w
	return st, err
}

// Purge implements service.Discards.
func (s *Service) Purge(ctx context.Context, name string) ([]api.Discarded, error) {
	gone, err := s.Service.Purge(ctx, name)
	if err != nil {
		return gone, err
	}
	return gone, s.forget(ctx, name)
}
