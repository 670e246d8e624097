package server

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// The calls in this file act on any agent, including an item that has no run.

// status returns the status of the item that a target names, unless it names one of its runs.
func (i *items) status(t api.Target) (st run.Status, isItem bool) {
	if t.Generation != 0 {
		return st, false
	}
	var last *run.Status
	if r := i.runs.Current(t.Name); r != nil {
		last = new(r.State().Status())
	}
	return i.Status(t.Name, last)
}

// until returns an item once holds accepts it, or once there is no such item.
func (i *items) until(ctx context.Context, name string, holds func(api.QueueItem) bool) (api.QueueItem, error) {
	for {
		_, changed := i.runs.Changes()
		it, isItem := i.Find(name)
		if !isItem || holds(it) {
			return it, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return it, ctx.Err()
		case <-i.life.Context().Done():
			return it, rpc.ErrLost
		}
	}
}

// started reports whether an item has ended, or has the run that it took its slot for.
func (i *items) started(it api.QueueItem) bool {
	r := i.runs.Current(it.Name)
	return it.State == api.ItemEnded || it.State == api.ItemRunning && r != nil && !r.State().CleanedUp()
}

// wait first waits for a queued item to start.
func (i *items) wait(
	ctx context.Context, p api.WaitParams, forRun func(context.Context, api.WaitParams) (run.Status, error),
) (run.Status, error) {
	if p.Generation != 0 {
		return forRun(ctx, p)
	}
	it, err := i.until(ctx, p.Name, i.started)
	if err != nil {
		return run.Status{}, err
	}
	st, isItem := i.status(p.Target)
	if !isItem || it.State != api.ItemEnded || st.Generation > 0 {
		return forRun(ctx, p)
	}
	if !slices.Contains(p.Until, lifecycle.Ended) {
		return st, runs.EndedError(st)
	}
	return st, nil
}

// stop takes a queued item out, and ends any other agent's run.
func (i *items) stop(ctx context.Context, p api.StopParams) (run.Status, error) {
	if r := i.runs.Current(p.Name); p.Generation != 0 && (r == nil || r.CheckGeneration(p.Generation) != nil) {
		return i.runner.Stop(ctx, p) // which says why not
	}
	for {
		if _, err := i.TakeOut(p.Name); err != nil {
			return run.Status{}, err
		}
		stoppable := func(it api.QueueItem) bool { return it.State == api.ItemQueued || i.started(it) }
		it, err := i.until(ctx, p.Name, stoppable)
		if err != nil {
			return run.Status{}, err
		}
		if it.State == api.ItemQueued {
			continue
		}
		if st, isItem := i.status(api.Target{Name: p.Name}); isItem && st.Generation == 0 {
			return st, nil
		}
		st, err := i.runner.Stop(ctx, p)
		if err == nil && it.State == api.ItemRunning {
			i.settle(p.Name)
			_, err = i.TakeOut(p.Name) // it may have been put back just before the stop
		}
		return st, err
	}
}

// discardUnstarted forgets an item that has had no run, and reports whether the name was such an item's.
func (i *items) discardUnstarted(ctx context.Context, p api.DiscardParams) (d api.Discarded, gone bool, err error) {
	it, isItem := i.Find(p.Name)
	if !isItem || p.Generation != 0 || i.Exists(p.Name) {
		return d, false, nil
	}
	d = api.Discarded{Name: p.Name, Stopped: it.State != api.ItemEnded, DryRun: p.DryRun}
	if p.DryRun {
		return d, true, nil
	}
	if _, err := i.stop(ctx, api.StopParams{Target: p.Target}); err != nil || i.Exists(p.Name) {
		return d, false, err
	}
	return d, true, i.Remove(p.Name)
}

// remove forgets an ended agent, unless a queued item is to start from its work.
func (i *items) remove(t api.Target) error {
	it, isItem := i.Find(t.Name)
	if isItem && t.Generation == 0 && !i.Exists(t.Name) {
		return i.Remove(t.Name)
	}
	if other := i.NeededBy(t.Name); other != "" && (!isItem || it.Outcome == run.Done) {
		err := fmt.Errorf("cannot remove %s: %s is to start from its work", t.Name, other)
		return hint.With(err, "wait until that has started, or take it out with belay stop %s", other)
	}
	return i.runner.Remove(t)
}
