package supervisor

import (
	"context"

	"github.com/belay/belay/internal/model/api"
)

// DiscardParams names an agent to discard.
type DiscardParams = api.DiscardParams

// Discarded says what goes when an agent is discarded, and until when it can be restored.
type Discarded = api.Discarded

// Discard throws away the work of an agent that has a clone, and frees its name. It first stops an agent that is
// live or queued.
func (c *Client) Discard(ctx context.Context, p DiscardParams) (Discarded, error) {
	return c.service.Discard(ctx, p)
}

// Discarded lists the agents that can be restored, oldest first.
func (c *Client) Discarded(ctx context.Context) ([]Discarded, error) { return c.service.Discarded(ctx) }

// Restore brings back the agent that was last discarded under a name, with its clone and its branch.
func (c *Client) Restore(ctx context.Context, name string) (Status, error) {
	return c.service.Restore(ctx, name)
}

// Purge deletes for good every discarded agent of a name.
func (c *Client) Purge(ctx context.Context, name string) ([]Discarded, error) {
	return c.service.Purge(ctx, name)
}
