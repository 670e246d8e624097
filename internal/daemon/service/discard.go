package service

import (
	"context"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Discards throws the work of agents away, and gets it back.
type Discards interface {
	Discard(context.Context, api.DiscardParams) (api.Discarded, error)
	Discarded(context.Context) ([]api.Discarded, error)
	Restore(ctx context.Context, name string) (run.Status, error)
	Purge(ctx context.Context, name string) ([]api.Discarded, error)
}

// Discard stops an agent, deletes its branch, and keeps it for a time.
func (d Direct) Discard(ctx context.Context, p api.DiscardParams) (api.Discarded, error) {
	return Call(ctx, d.Connection, api.Discard, p)
}

// Discarded lists the agents that can be restored.
func (d Direct) Discarded(ctx context.Context) ([]api.Discarded, error) {
	return Call(ctx, d.Connection, api.ListDiscarded, rpc.None{})
}

// Restore brings a discarded agent back.
func (d Direct) Restore(ctx context.Context, name string) (run.Status, error) {
	return Call(ctx, d.Connection, api.Restore, name)
}

// Purge deletes for good what was discarded under a name.
func (d Direct) Purge(ctx context.Context, name string) ([]api.Discarded, error) {
	return Call(ctx, d.Connection, api.Purge, name)
}
