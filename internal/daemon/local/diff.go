package local

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/snapshot"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// Diff returns what a run changed in its files. It asks the supervisor first, which finishes a run whose keeper died.
func (s *Service) Diff(ctx context.Context, r api.DiffRequest) (run.Diff, error) {
	if err := spec.CheckName(r.Name); err != nil {
		return run.Diff{}, err
	}
	st, err := s.statusOf(ctx, api.Target{Name: r.Name})
	if err != nil {
		return run.Diff{}, err
	}
	return s.DiffOf(ctx, st, r)
}

// DiffOf is Diff for a caller that has the agent's present status.
func (s *Service) DiffOf(ctx context.Context, st run.Status, r api.DiffRequest) (run.Diff, error) {
	if r.Generation == 0 {
		r.Generation = st.Generation
	}
	dir := s.realDir().Agent(r.Name).Run(r.Generation)
	if r.Turn > 0 {
		dir = runlog.RunOfTurn(dir, r.Turn)
		r.Generation = dir.Generation()
	} else if c := spansRuns(dir); c != nil && r.Generation == st.Generation {
		d, err := s.diffOfClone(ctx, *c, st, r.DiffOptions)
		if err != nil {
			return run.Diff{}, fmt.Errorf("cannot show what %s changed: %w", r.Name, err)
		}
		return d, nil
	}
	if !fspath.MayExist(string(dir)) {
		return run.Diff{}, api.ErrNotFound.Errorf(
			"generation %d of %s is not kept: it may have been pruned", r.Generation, r.Name)
	}
	d, err := s.diffOfFiles(ctx, dir, st, r)
	if errors.Is(err, snapshot.ErrNone) {
		err = fmt.Errorf("%w: %s", err, whyNoSnapshot(dir))
	}
	if err != nil {
		return run.Diff{}, fmt.Errorf("cannot show what %s changed: %w", r.Name, err)
	}
	if r.Turn == 0 && r.Generation == st.Generation {
		return s.whatWouldLand(ctx, dir, st, r.DiffOptions, d), nil
	}
	return d, nil
}

// diffOfFiles compares a run's snapshots. The files of a live run in a cluster are in its pod.
func (s *Service) diffOfFiles(
	ctx context.Context, dir statedir.Run, st run.Status, r api.DiffRequest,
) (run.Diff, error) {
	live := r.Generation >= st.Generation && st.State != lifecycle.Ended
	if live && st.Pod != "" {
		// If the pod does not answer, the snapshots that it has sent say so in a note.
		if d, err := service.Call(ctx, s.Connection, api.PodDiff, r); err == nil {
			return d, nil
		}
	}
	return snapshot.Diff(ctx, dir, live, r.DiffOptions)
}

func whyNoSnapshot(dir statedir.Run) string {
	why := "the agent has not started"
	_ = runlog.Events(dir, func(e run.Event) {
		switch e := e.(type) {
		case *run.Launched:
			why = "an earlier version of belay started it"
		case *run.FilesChanged:
			why = e.Error
		}
	})
	return why
}
