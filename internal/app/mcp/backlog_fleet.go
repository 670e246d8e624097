package mcp

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/landing"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/supervisor"
)

// A backlog is the part of a fleet that queues work, reviews it and lands it.
type backlog interface {
	enqueue(ctx context.Context, s supervisor.Spec, needs []string) (supervisor.QueueAdded, error)
	ListQueue(context.Context) (supervisor.QueueListing, error)
	// awaitItems returns once the named items, or all of the caller's, are settled.
	awaitItems(ctx context.Context, names []string) error
	TurnResult(ctx context.Context, t supervisor.Target, turn int) (supervisor.TurnResult, error)
	Diff(context.Context, supervisor.Target, supervisor.DiffOptions) (supervisor.Diff, error)
	Undo(ctx context.Context, t supervisor.Target, turn int) (supervisor.Undone, error)
	// land goes on when ctx ends, and the same call then waits for it again.
	land(ctx context.Context, name string, o supervisor.LandOptions) (supervisor.Landing, error)
	Discard(context.Context, supervisor.DiscardParams) (supervisor.Discarded, error)
}

func (o operatorAPI) enqueue(ctx context.Context, s supervisor.Spec, needs []string) (supervisor.QueueAdded, error) {
	added, err := o.AddToQueue(ctx, supervisor.QueueEntry{Spec: s, Needs: needs})
	if err != nil {
		return supervisor.QueueAdded{}, err
	}
	return added[0], nil
}

func (o operatorAPI) awaitItems(ctx context.Context, names []string) error {
	_, err := o.WaitForQueue(ctx, names, func(supervisor.QueueChange) {})
	return err
}

func (o operatorAPI) land(ctx context.Context, name string, how supervisor.LandOptions) (supervisor.Landing, error) {
	if name == "" {
		return supervisor.Landing{}, errors.New("land needs the name of an agent")
	}
	lasting := context.WithoutCancel(ctx)
	overview, err := o.Status(lasting, supervisor.Target{Name: name})
	if err != nil {
		return supervisor.Landing{}, err
	}
	return o.landings.Await(ctx, overview.Agents[0], how, func() supervisor.Landing {
		l, err := o.Land(lasting, name, how)
		if err != nil {
			return landing.Failure(supervisor.Landing{Name: name}, err)
		}
		return l
	})
}

func (m managerAPI) enqueue(ctx context.Context, s supervisor.Spec, needs []string) (supervisor.QueueAdded, error) {
	order, err := s.Order()
	if err != nil {
		return supervisor.QueueAdded{}, err
	}
	p := api.DelegateItemParams{DelegateParams: api.DelegateParams{Request: rand.Text(), Order: order}, Needs: needs}
	return hubproxy.Relay(ctx, m.door, api.DelegateItem, p)
}

func (m managerAPI) ListQueue(ctx context.Context) (supervisor.QueueListing, error) {
	return hubproxy.Relay(ctx, m.door, api.QueueList, rpc.None{})
}

func (m managerAPI) awaitItems(ctx context.Context, names []string) error {
	_, err := hubproxy.Relay(ctx, m.door, api.QueueNext, api.QueueNextParams{Names: names})
	return err
}

func (m managerAPI) TurnResult(ctx context.Context, t supervisor.Target, turn int) (supervisor.TurnResult, error) {
	return hubproxy.Relay(ctx, m.door, api.ResultOf, api.TurnQuery{Target: t, Turn: turn})
}

func (m managerAPI) Diff(ctx context.Context, t supervisor.Target, o supervisor.DiffOptions) (supervisor.Diff, error) {
	return hubproxy.Relay(ctx, m.door, api.DiffOf, api.DiffRequest{Target: t, DiffOptions: o})
}

func (m managerAPI) Undo(ctx context.Context, t supervisor.Target, turn int) (supervisor.Undone, error) {
	return hubproxy.Relay(ctx, m.door, api.Undo, api.UndoParams{Target: t, Request: rand.Text(), Turn: turn})
}

func (m managerAPI) land(ctx context.Context, name string, o supervisor.LandOptions) (supervisor.Landing, error) {
	return hubproxy.Relay(ctx, m.door, api.LandFor, api.LandRequest{Name: name, LandOptions: o})
}

func (m managerAPI) Discard(ctx context.Context, p supervisor.DiscardParams) (supervisor.Discarded, error) {
	return hubproxy.Relay(ctx, m.door, api.Discard, p)
}
