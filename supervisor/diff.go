package supervisor

import (
	"context"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

type (
	// A Diff is the change of a run or of one turn, with its patch.
	Diff = run.Diff
	// DiffOptions select a part and a form of a Diff. The zero value gives the exact patch of the whole run.
	DiffOptions = api.DiffOptions
)

// Diff returns what a run changed in its files, committed or not. For a live run, that is up to now.
func (c *Client) Diff(ctx context.Context, t Target, o DiffOptions) (Diff, error) {
	return c.service.Diff(ctx, api.DiffRequest{Target: t, DiffOptions: o})
}
