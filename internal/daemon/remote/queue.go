package remote

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
)

const callAddToQueue rpc.Method[api.QueueRequest, []api.QueueAdded] = "far.queue.add"

// AddToQueue implements service.Queue.
func (s *Service) AddToQueue(ctx context.Context, r api.QueueRequest) ([]api.QueueAdded, error) {
	r.Entries = slices.Clone(r.Entries)
	for i, entry := range r.Entries {
		r.Entries[i].Spec = withLocalValues(entry.Spec)
	}
	return service.Call(ctx, s.Connection, callAddToQueue, r)
}
