package supervisor

import (
	"context"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

type (
	// A Landing is the result of one attempt to land an agent's work.
	Landing = run.Landing
	// LandOptions say how to land. The zero value makes a merge commit on the branch that the agent started from.
	LandOptions = api.LandOptions
)

// Land merges an agent's work, checks exactly that tree, signs a statement, and moves the branch if it has not moved.
// Work that does not land is no error: the Landing then has an Error, and nothing has changed. Land is safe to repeat.
func (c *Client) Land(ctx context.Context, name string, o LandOptions) (Landing, error) {
	return c.service.Land(ctx, api.LandRequest{Name: name, LandOptions: o})
}
