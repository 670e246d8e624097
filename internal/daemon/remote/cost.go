package remote

import (
	"context"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
)

const callCosts rpc.Method[api.CostQuery, api.Costs] = "far.costs"

// Costs implements service.Evidence.
func (s *Service) Costs(ctx context.Context, q api.CostQuery) (api.Costs, error) {
	return service.Call(ctx, s.Connection, callCosts, q)
}

// checkKnowsCaps fails if the host's belay is too old for an agent's caps or check, which it would drop in silence.
func (s *Service) checkKnowsCaps(ctx context.Context, agent spec.Request) error {
	if err := s.checkKnowsClones(ctx, agent); err != nil {
		return err
	}
	capped := agent.MaxCost != 0 || agent.MaxTokens != 0 || agent.Rules != nil && agent.Rules.Budget.USD != 0
	if !capped && agent.Check == "" {
		return nil
	}
	_, err := s.Costs(ctx, api.CostQuery{Since: time.Now()})
	return err
}
