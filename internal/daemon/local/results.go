package local

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
)

// Result implements service.Evidence.
func (s *Service) Result(ctx context.Context, q api.TurnQuery) (run.TurnResult, error) {
	// Asking the supervisor also makes sure that a run whose keeper has died is finished.
	overview, err := s.Status(ctx, api.Target{Name: q.Name})
	if err != nil {
		return run.TurnResult{}, err
	}
	if q.Name == "" {
		return run.TurnResult{}, api.ErrNotFound.Errorf("a result needs the name of an agent")
	}
	if q.Generation == 0 {
		q.Generation = overview.Agents[0].Generation
	}
	dir := s.dir.Agent(q.Name).Run(q.Generation)
	if !fspath.MayExist(string(dir)) {
		return run.TurnResult{}, api.ErrNotFound.Errorf("generation %d of %s is not kept", q.Generation, q.Name)
	}
	results, err := runlog.Results(dir)
	if err != nil {
		return run.TurnResult{}, fmt.Errorf("cannot read the turns of %s: %w", q.Name, err)
	}
	return q.Pick(results)
}
