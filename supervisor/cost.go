package supervisor

import (
	"context"

	"github.com/belay/belay/internal/model/api"
)

type (
	// A CostQuery selects spending by agent and by time.
	CostQuery = api.CostQuery
	// Costs are what a host's agents have spent, by day, agent and model.
	Costs = api.Costs
)

// Costs returns what agents have spent on models, over all their runs. It includes agents that have been removed.
func (c *Client) Costs(ctx context.Context, q CostQuery) (Costs, error) {
	return c.service.Costs(ctx, q)
}
