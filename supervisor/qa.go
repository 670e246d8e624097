package supervisor

import (
	"context"

	"github.com/belay/belay/internal/model/api"
)

// A QAChange is an agent's work as its reviewers see it, with their verdicts.
type QAChange = api.QAChange

// QAChanges lists the work that waits to land, without patches.
func (c *Client) QAChanges(ctx context.Context) ([]QAChange, error) { return c.service.QAChanges(ctx) }

// QAChange returns the work of one agent that waits to land, with its patch.
func (c *Client) QAChange(ctx context.Context, name string) (QAChange, error) {
	return c.service.QAChange(ctx, name)
}
