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

// MarkRead clears the UnreadTurn of a run's Status, unless that is later than turn. With 0, it always does.
// Attach does that too.
func (c *Client) MarkRead(ctx context.Context, t Target, turn int) error {
	return c.service.MarkRead(ctx, api.TurnQuery{Target: t, Turn: turn})
}
