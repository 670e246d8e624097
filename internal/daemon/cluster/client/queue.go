package client

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/agent/backlog"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/daemon/local"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
)

// inFlight is how many items are prepared at once. Each waits for the network more than it works.
const inFlight = 8

// AddToQueue implements service.Queue. Nobody is there when an item gets its slot, so its commit is chosen now.
func (s *Service) AddToQueue(ctx context.Context, r api.QueueRequest) ([]api.QueueAdded, error) {
	return local.AddEntries(ctx, s.Connection, r, s.resolveEntries)
}

// resolveEntries sends nothing until every entry has passed the checks on this machine.
func (s *Service) resolveEntries(ctx context.Context, entries []api.QueueEntry) (api.QueueAddParams, error) {
	launches := make([]resolve.PodLaunch, len(entries))
	var consenting sync.Mutex
	err := eachEntry(ctx, entries, func(i int) (err error) {
		if launches[i], err = resolve.ForPod(resolve.Spec(entries[i].Spec), s.dir); err != nil {
			return err
		}
		if err := local.CheckUnattended(launches[i].Resolved); err != nil {
			return err
		}
		consenting.Lock()
		defer consenting.Unlock()
		return launches[i].Consent(entries[i].Spec.Accept)
	})
	if err != nil {
		return api.QueueAddParams{}, err
	}
	settings := make([]spec.Resolved, len(entries))
	shipment := s.newShipment()
	err = eachEntry(ctx, entries, func(i int) (err error) {
		settings[i], err = shipment.send(ctx, launches[i])
		return err
	})
	var batch api.QueueBatch
	for i := 0; i < len(entries) && err == nil; i++ {
		order := api.QueueOrder{Key: entries[i].Key, Title: backlog.Title(entries[i].Spec), Needs: entries[i].Needs}
		err = batch.Append(order, settings[i], spec.Secrets{})
	}
	return batch.QueueAddParams, err
}

// eachEntry stops at the first failure.
func eachEntry(ctx context.Context, entries []api.QueueEntry, do func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for i, entry := range entries {
		group.Go(func() error {
			if running.Err() != nil {
				return running.Err()
			}
			if err := do(i); err != nil {
				return fmt.Errorf("cannot queue %.60s: %w", entry.Spec.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// WaitForQueue implements service.Queue. It then fetches the work of the items that it has waited for.
func (s *Service) WaitForQueue(
	ctx context.Context, names []string, each func(api.QueueChange),
) (api.QueueSummary, error) {
	summary, err := s.Service.WaitForQueue(ctx, names, each)
	if err != nil {
		return summary, err
	}
	listing, err := s.ListQueue(ctx)
	for _, item := range listing.Items {
		if item.Generation > 0 && (len(names) == 0 || slices.Contains(names, item.Name)) {
			s.bringQuietly(ctx, item.Name, nil)
		}
	}
	return summary, err
}
