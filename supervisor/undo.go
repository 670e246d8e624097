package supervisor

import (
	"context"
	"crypto/rand"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Undone says which files an undo took back, which it left, and which hosts the agent had reached.
type Undone = run.Undone

// Undo takes an agent's files back to before a turn. With turn 0, it takes back the last turn or undo that changed a
// file, so a second call takes back the first. A file that did not go back is in Kept, and is no error.
func (c *Client) Undo(ctx context.Context, t Target, turn int) (Undone, error) {
	return c.service.Undo(ctx, api.UndoParams{Target: t, Request: rand.Text(), Turn: turn})
}
