package client

import (
	"context"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/api"
)

// Costs implements service.Evidence. The prices that a launch takes are those of this machine.
func (s *Service) Costs(ctx context.Context, q api.CostQuery) (api.Costs, error) {
	costs, err := s.Service.Costs(ctx, q)
	costs.PricesFile = resolve.PricesPath()
	return costs, err
}
