package local

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// withCurrentPrices returns the launch settings for a restart, with the user's prices as they are now. next, and the
// result, are nil if the saved settings will do.
func (s *Service) withCurrentPrices(t api.Target, next *spec.Resolved, accept spec.Acceptance) (*spec.Resolved, error) {
	before := next
	if before == nil {
		saved, err := s.currentSettings(t)
		if err != nil {
			return nil, nil //nolint:nilerr // the supervisor reports a damaged run
		}
		before = &saved
	}
	after, err := resolve.RetakePrices(*before, s.dir, accept)
	if err != nil || len(spec.ChangedPrices(before.Prices, after.Prices)) == 0 {
		return next, err
	}
	return &after, nil
}

// callSpawn asks the supervisor for a run. It refuses a cap in dollars that an earlier supervisor would drop.
func (s *Service) callSpawn(ctx context.Context, p api.SpawnParams) (run.Status, error) {
	if p.Recipe.Policy.Budget.USD > 0 {
		_, err := service.Call(ctx, s.Connection, api.CapsDollars, rpc.None{})
		if errors.Is(err, rpc.ErrNoMethod) {
			err = api.ErrVersion.Errorf("cannot cap the cost: the supervisor is from an earlier version of belay")
			err = hint.With(err, "kill the supervisor_pid that belay status --json gives; its agents run on")
		}
		if err != nil {
			return run.Status{}, err
		}
	}
	return service.Call(ctx, s.Connection, api.Spawn, p)
}
