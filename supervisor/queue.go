package supervisor

import (
	"context"
	"crypto/rand"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
)

// Queued is the state of an agent that waits in the queue.
const Queued = lifecycle.Queued

// A QueueEntry asks for one item: an agent that waits for a slot, gets a clone, takes its turn and ends.
type QueueEntry struct {
	// Spec describes the agent. If it has no name, one is made from its prompt.
	Spec Spec
	// Needs names the agents whose work it starts from.
	Needs []string
	// Key, if set, identifies the work: the entry is skipped if the queue has an item with this key.
	Key string
}

type (
	// A QueueItem is an item as it is now.
	QueueItem = api.QueueItem
	// QueueAdded says what became of a QueueEntry.
	QueueAdded = api.QueueAdded
	// A QueueSummary is the queue's settings, and how many items are in each state.
	QueueSummary = api.QueueSummary
	// A QueueListing is a QueueSummary with every item.
	QueueListing = api.QueueListing
	// A QueueChange is a QueueSummary with the items that run.
	QueueChange = api.QueueChange
	// QueueSettings changes those of the queue's settings that are not nil.
	QueueSettings = api.QueueSettings
)

// AddToQueue resolves the entries from the caller's directory and environment, and adds all of them or none.
// It returns once they are on disk.
func (c *Client) AddToQueue(ctx context.Context, entries ...QueueEntry) ([]QueueAdded, error) {
	r := api.QueueRequest{Request: rand.Text()}
	for _, e := range entries {
		r.Entries = append(r.Entries, api.QueueEntry{Spec: spec.Request(e.Spec), Needs: e.Needs, Key: e.Key})
	}
	return c.service.AddToQueue(ctx, r)
}

// ListQueue returns every item, in the order in which they were added.
func (c *Client) ListQueue(ctx context.Context) (QueueListing, error) {
	return c.service.ListQueue(ctx)
}

// SetQueue changes the queue's settings. It stops no item that runs. With no change, it only reports.
func (c *Client) SetQueue(ctx context.Context, s QueueSettings) (QueueSummary, error) {
	return c.service.SetQueue(ctx, s)
}

// RetryItems queues items again that did not end well, all or none.
func (c *Client) RetryItems(ctx context.Context, names ...string) ([]QueueItem, error) {
	return c.service.RetryItems(ctx, api.QueueRetryParams{Request: rand.Text(), Names: names})
}

// WaitForQueue returns when each named item, or with no names every item, has ended, is held back by a need that
// failed, or waits for the queue's cap to be raised. Until then it calls each with the queue's changes.
func (c *Client) WaitForQueue(ctx context.Context, names []string, each func(QueueChange)) (QueueSummary, error) {
	return c.service.WaitForQueue(ctx, names, each)
}
