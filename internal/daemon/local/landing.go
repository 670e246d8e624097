package local

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/daemon/landing"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Land implements service.Landings. It lands in this process, which has the operator's git settings and signing agent.
func (s *Service) Land(ctx context.Context, r api.LandRequest) (run.Landing, error) {
	if err := landing.CheckOptions(r.LandOptions); err != nil {
		return run.Landing{}, err
	}
	st, err := s.statusOf(ctx, api.Target{Name: r.Name})
	if errors.Is(err, api.ErrNotFound) {
		return landing.Failure(run.Landing{Name: r.Name}, err), nil
	} else if err != nil {
		return run.Landing{}, err
	}
	lander, err := landing.NewLander(s.dir, s.executable)
	if err != nil {
		return run.Landing{}, err
	}
	var watched api.LandingTarget
	// If the supervisor cannot be told, the next one or the next landing finishes this one.
	tell := func() { _, _ = service.Call(ctx, s.Connection, api.WatchLanding, watched) }
	lander.Watch = func(t api.LandingTarget) {
		watched = t
		tell()
	}
	result := lander.LandAgent(ctx, st, r.LandOptions, s.Send)
	if result.Commit != "" {
		tell()
	}
	return result, nil
}
