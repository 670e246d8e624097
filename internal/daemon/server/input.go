package server

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
)

// input passes prompts, keys and actions on to keepers.
type input struct {
	life *lifetime.Lifetime
	runs *runs.Registry
}

func (in input) send(ctx context.Context, p api.SendParams) (run.Result, error) {
	r, err := in.runs.Find(p.Target)
	if err != nil {
		return run.Result{}, err
	}
	if p.ID == "" || p.ID == run.BootPrompt || len(p.ID) > 128 {
		return run.Result{}, errors.New("a send needs an id of its own, of 1 to 128 bytes")
	}
	p.Timeout, err = r.ReachKeeper(ctx, p.Timeout)
	if err != nil && !errors.Is(err, runs.ErrNoKeeper) {
		return run.Result{}, r.Explain(err)
	}
	call, cancel := context.WithTimeout(ctx, api.VerdictLimit(p.Timeout))
	defer cancel()
	answer, err := runs.AskKeeper(call, r, api.KeeperSend, func() api.SendParams { return p })
	switch {
	case err == nil:
		r.Learn(answer.Facts)
		return answer.Result, nil
	case errors.Is(err, runs.ErrNoKeeper):
		return sendToEnded(r, p)
	case !in.life.Exiting():
		withdrawSend(r, p.ID)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return run.Result{}, api.MaybeSentError(r.Explain(err), p.ID)
	}
	return run.Result{}, err
}

// withdrawSend keeps a prompt whose sender has gone from being typed later.
// It is for a keeper that cannot cancel a call, or has rejoined.
func withdrawSend(r *runs.Run, id string) {
	if keeper := r.State().Keeper; keeper != nil {
		_ = api.KeeperWithdraw.Notify(keeper, id)
	}
}

// sendToEnded answers from the traces, which may hold this very prompt.
func sendToEnded(r *runs.Run, p api.SendParams) (run.Result, error) {
	st := r.Facts().Status
	prompts, err := runlog.ReadPrompts(func(each func(run.Event)) error {
		return runlog.History(r.Dir.Agent(), st.Generation, each)
	})
	if err != nil {
		return run.Result{}, err
	}
	sum := run.PromptSum(p.Text)
	if result, ok := prompts.Repeat(p.ID, sum); ok {
		return result, nil
	}
	ended := runs.EndedError(st)
	return run.Result{Verdict: run.NotTyped, SHA256: sum, ID: p.ID, Reason: ended.Error(), Hint: hint.Of(ended)}, nil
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
