package supervisor

import (
	"context"

	"github.com/belay/belay/internal/daemon/retention"
)

type (
	// Retention is the limits of size and age on each agent's traces and recordings.
	Retention = retention.Limits
	// Pruned is what was removed of one agent's.
	Pruned = retention.Removed
)

// Prune applies limits once, as the supervisor does with the saved ones every
// hour. It returns an entry for each agent that was past one.
func (c *Client) Prune(ctx context.Context, limits Retention, dryRun bool) ([]Pruned, error) {
	return call(ctx, c, retention.Method, retention.Request{Limits: limits, DryRun: dryRun})
}
