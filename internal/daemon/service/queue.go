package service

import (
	"context"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

// Queue adds work that waits for a slot, and manages it.
type Queue interface {
	AddToQueue(context.Context, api.QueueRequest) ([]api.QueueAdded, error)
	ListQueue(context.Context) (api.QueueListing, error)
	SetQueue(context.Context, api.QueueSettings) (api.QueueSummary, error)
	RetryItems(context.Context, api.QueueRetryParams) ([]api.QueueItem, error)
	WaitForQueue(ctx context.Context, names []string, each func(api.QueueChange)) (api.QueueSummary, error)
}

// ListQueue returns the whole queue.
func (d Direct) ListQueue(ctx context.Context) (api.QueueListing, error) {
	return Call(ctx, d.Connection, api.QueueList, rpc.None{})
}

// SetQueue changes the queue's settings.
func (d Direct) SetQueue(ctx context.Context, p api.QueueSettings) (api.QueueSummary, error) {
	return Call(ctx, d.Connection, api.QueueSet, p)
}

// RetryItems queues items again that have ended badly.
func (d Direct) RetryItems(ctx context.Context, p api.QueueRetryParams) ([]api.QueueItem, error) {
	return Call(ctx, d.Connection, api.QueueRetry, p)
}

// WaitForQueue calls each with the queue's changes until the named items, or all, are settled.
func (d Direct) WaitForQueue(
	ctx context.Context, names []string, each func(api.QueueChange),
) (api.QueueSummary, error) {
	p := api.QueueNextParams{Names: names}
	for {
		now, err := Call(ctx, d.Connection, api.QueueNext, p)
		if err != nil || now.Settled {
			return now.QueueSummary, err
		}
		each(now)
		p.Revision = now.Revision
	}
}
