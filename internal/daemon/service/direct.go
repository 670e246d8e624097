package service

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/retention"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// screenInterval is the least time between two screens that Screens asks for.
const screenInterval = 100 * time.Millisecond

// Direct has the operations of a Service that the supervisor answers by itself. They need none of the
// host's files or variables, so they are the same on every Connection.
type Direct struct{ *Connection }

// Status reports on one agent, or on all if t has no name.
func (d Direct) Status(ctx context.Context, t api.Target) (api.Overview, error) {
	return Call(ctx, d.Connection, api.Status, t)
}

// Explain returns the evidence for a run's state.
func (d Direct) Explain(ctx context.Context, t api.Target) (api.Explanation, error) {
	return Call(ctx, d.Connection, api.Explain, t)
}

// Wait returns when the condition holds, and fails if the run ends first.
func (d Direct) Wait(ctx context.Context, until api.WaitParams) (run.Status, error) {
	return Call(ctx, d.Connection, api.Wait, until)
}

// Usage reports on every live run. It does not replace a supervisor that has exited.
func (d Direct) Usage(ctx context.Context) ([]api.Use, error) {
	return callWithoutRedial(ctx, d.Connection, api.Usage, rpc.None{})
}

// Read returns a run's latest screen.
func (d Direct) Read(ctx context.Context, t api.Target) (adapters.Screen, error) {
	return Call(ctx, d.Connection, api.Read, t)
}

// Screens calls each with a run's screens until the last. It does not replace a supervisor that has exited.
func (d Direct) Screens(ctx context.Context, t api.Target, each func(adapters.Screen)) error {
	params := api.ViewParams{Target: t}
	for {
		view, err := callWithoutRedial(ctx, d.Connection, api.NextScreen, params)
		if err != nil {
			return err
		}
		each(view.Screen)
		if view.Last {
			return nil
		}
		params.Revision = view.Revision
		wait.Sleep(ctx, screenInterval)
	}
}

// Review makes a run's policy match its files.
func (d Direct) Review(ctx context.Context, p api.ReviewParams) (run.Status, error) {
	return Call(ctx, d.Connection, api.Review, p)
}

// Stop ends a run, and returns when all of its processes are gone.
func (d Direct) Stop(ctx context.Context, p api.StopParams) (run.Status, error) {
	return Call(ctx, d.Connection, api.Stop, p)
}

// Remove forgets an agent that has ended.
func (d Direct) Remove(ctx context.Context, t api.Target) error {
	_, err := Call(ctx, d.Connection, api.Remove, t)
	return err
}

// Prune applies retention limits once.
func (d Direct) Prune(ctx context.Context, r retention.Request) ([]retention.Removed, error) {
	return Call(ctx, d.Connection, retention.Method, r)
}

// Lock performs one operation on leases as the operator.
func (d Direct) Lock(ctx context.Context, r api.LeaseRequest) (api.LeaseAnswer, error) {
	return Call(ctx, d.Connection, api.Lock, r)
}

// Memory performs one operation on the memory as the operator. It never repeats one that writes.
func (d Direct) Memory(ctx context.Context, r api.MemoryRequest) (json.RawMessage, error) {
	if memory.Reads(r) {
		return Call(ctx, d.Connection, api.Memory, r)
	}
	return CallOnce(ctx, d.Connection, api.Target{}, api.Memory, r)
}
