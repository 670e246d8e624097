package holder

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/snapshot"
)

// handlers answer the controller as a keeper would. Most calls go on to the real one.
func (h *holder) handlers(life context.Context) rpc.Handlers {
	handlers := rpc.Handlers{}
	handlers.Otherwise(h.askKeeper)
	api.KeeperStop.Handle(handlers, func(_ context.Context, p api.StopParams) (rpc.None, error) {
		h.stop(life, p)
		return rpc.None{}, nil
	})
	api.KeeperWithdraw.Handle(handlers, func(_ context.Context, id string) (rpc.None, error) {
		if m := h.mirror.Get(); m != nil {
			if keeper := m.run.State().Keeper; keeper != nil {
				return rpc.None{}, api.KeeperWithdraw.Notify(keeper, id)
			}
		}
		return rpc.None{}, nil
	})
	api.LendCommit.Handle(handlers, h.borrow)
	api.Look.Handle(handlers, h.look)
	api.PodDiff.Handle(handlers, func(ctx context.Context, q api.DiffRequest) (run.Diff, error) {
		m := h.mirror.Get()
		if m == nil {
			return run.Diff{}, snapshot.ErrNone
		}
		return snapshot.Diff(ctx, m.run.Dir, !m.run.State().CleanedUp(), q.DiffOptions)
	})
	return handlers
}

// askKeeper answers only when the controller has the records that the answer may rest on.
func (h *holder) askKeeper(ctx context.Context, method string, params *json.RawMessage) (json.RawMessage, error) {
	m, err := h.awaitMirror(ctx)
	if err != nil {
		return nil, err
	}
	keeper, err := m.run.AwaitKeeper(ctx, nil)
	var answer json.RawMessage
	if err == nil {
		answer, err = rpc.Method[*json.RawMessage, json.RawMessage](method).Call(ctx, keeper, params)
	}
	if errors.Is(err, runs.ErrNoKeeper) || errors.Is(err, rpc.ErrLost) {
		// The caller must find the keeper gone, as it would on one machine. It does when the run's link closes.
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if err == nil {
		_ = m.flush(ctx) // if the link is lost, so is this answer
	}
	return answer, err
}

func (h *holder) look(ctx context.Context, _ rpc.None) (api.ScreenUpdate, error) {
	m, err := h.awaitMirror(ctx)
	if err != nil {
		return api.ScreenUpdate{}, err
	}
	sight, err := h.parts.Panes.Read(ctx, m.run)
	if errors.Is(err, adapters.ErrGone) {
		return m.run.State().Seen, nil
	}
	return sight, err
}
