package supervisor

import (
	"context"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// A TurnResult is what one turn was asked, and what it answered, changed, checked and spent.
// What is not known is nil.
type TurnResult = run.TurnResult

// TurnResult returns a turn of any generation that is kept. Turns count from 1, and 0 means the latest.
func (c *Client) TurnResult(ctx context.Context, t Target, turn int) (TurnResult, error) {
	return c.service.Result(ctx, api.TurnQuery{Target: t, Turn: turn})
}
