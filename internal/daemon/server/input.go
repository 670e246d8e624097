package server

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// input passes keys and actions on to keepers.
type input struct {
	runs *runs.Registry
}

func (in input) keys(ctx context.Context, p api.KeysParams) (rpc.None, error) {
	r, err := in.runs.Find(p.Target)
	if err != nil {
		return rpc.None{}, err
	}
	return askOnce(ctx, r, runs.KeeperTimeout, api.KeeperKeys, func(time.Duration) api.KeysParams { return p })
}

func (in input) control(ctx context.Context, p api.ControlParams) (run.Controlled, error) {
	r, err := in.runs.Find(p.Target)
	if err != nil {
		return run.Controlled{}, err
	}
	return askOnce(ctx, r, p.Timeout, api.KeeperControl, func(left time.Duration) api.ControlParams {
		p.Timeout = left
		return p
	})
}

// askOnce makes a call to a keeper that is not safe to repeat. params is given what is left of the timeout.
func askOnce[P, R any](
	ctx context.Context, r *runs.Run, timeout time.Duration, m rpc.Method[P, R], params func(left time.Duration) P,
) (result R, err error) {
	left, err := r.ReachKeeper(ctx, timeout)
	if err != nil {
		return result, r.Explain(err)
	}
	ctx, cancel := context.WithTimeout(ctx, api.VerdictLimit(left))
	defer cancel()
	keeper, err := r.AwaitKeeper(ctx, nil)
	if err == nil {
		result, err = m.Call(ctx, keeper, params(left))
	}
	if errors.Is(err, rpc.ErrLost) {
		err = errors.New("the keeper went away, and may or may not have done it")
	}
	return result, r.Explain(err)
}
