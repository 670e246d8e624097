package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/store/runlog"
)

const (
	// keeperTimeout is how long a keeper gets for what should take it no time.
	keeperTimeout = 15 * time.Second
)

var errNoKeeper = errors.New("the run has ended")

// askKeeper makes a call that is safe to repeat, again if the keeper rejoins.
func askKeeper[P, R any](ctx context.Context, s *server, t *tracked, m rpc.Method[P, R], params func() P) (result R, err error) {
	for lost := (*rpc.Conn)(nil); ; {
		if lost, err = s.keeperOf(ctx, t, lost); err != nil {
			return result, err
		}
		if result, err = m.Call(ctx, lost, params()); !errors.Is(err, rpc.ErrLost) {
			return result, err
		}
	}
}

// keeperOf waits for a connection to a run's keeper, other than one that was lost.
func (s *server) keeperOf(ctx context.Context, t *tracked, lost *rpc.Conn) (keeper *rpc.Conn, err error) {
	_, err = s.until(ctx, t, func() bool {
		keeper = t.keeper
		return t.settled || keeper != nil && keeper != lost
	})
	if err == nil && (keeper == nil || keeper == lost) {
		err = errNoKeeper
	}
	return keeper, err
}

// reachKeeper returns once a run's keeper has answered, with what is left of the timeout.
// Input goes only to a keeper that answers, since a stuck one would type it whenever it came back.
func (s *server) reachKeeper(ctx context.Context, t *tracked, timeout time.Duration) (left time.Duration, err error) {
	resumeKeeper(t, s.facts(t).Keeper)
	return control.Reach(ctx, timeout, func(ctx context.Context) error {
		for lost := (*rpc.Conn)(nil); ; {
			keeper, err := s.keeperOf(ctx, t, lost)
			if err != nil {
				return err
			}
			if err := keeper.Ping(ctx); !errors.Is(err, rpc.ErrLost) {
				return err
			}
			lost = keeper
		}
	})
}

// explained turns a failed call to a keeper into the operator's words.
func (s *server) explained(t *tracked, err error) error {
	switch f := s.facts(t); {
	case errors.Is(err, errNoKeeper):
		return errEnded(f.Status)
	case errors.Is(err, context.DeadlineExceeded):
		return hint.With(fmt.Errorf("the keeper of %s does not answer", f.Name), "belay stop %s ends it all the same", f.Name)
	}
	return err
}

func (s *server) send(ctx context.Context, p api.SendParams) (run.Result, error) {
	t, err := s.lookup(p.Target)
	if err != nil {
		return run.Result{}, err
	}
	if p.ID == "" || p.ID == run.BootPrompt || len(p.ID) > 128 {
		return run.Result{}, errors.New("a send needs an id of its own, of 1 to 128 bytes")
	}
	p.Timeout, err = s.reachKeeper(ctx, t, p.Timeout)
	if err != nil && !errors.Is(err, errNoKeeper) {
		return run.Result{}, s.explained(t, err)
	}
	call, cancel := context.WithTimeout(ctx, api.VerdictLimit(p.Timeout))
	defer cancel()
	answer, err := askKeeper(call, s, t, api.KeeperSend, func() api.SendParams { return p })
	switch {
	case err == nil:
		s.change(t, func() { t.learn(answer.Facts) })
		return answer.Result, nil
	case errors.Is(err, errNoKeeper):
		return sendToEnded(t, s.facts(t).Status, p)
	case s.ctx.Err() == nil:
		s.withdrawSend(t, p.ID)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return run.Result{}, api.MaybeSentError(s.explained(t, err), p.ID)
	}
	return run.Result{}, err
}

// withdrawSend keeps a prompt whose sender has gone from turning up later. It is
// for a keeper that does not know the cancellation of a call, or has rejoined.
func (s *server) withdrawSend(t *tracked, id string) {
	s.mu.Lock()
	keeper := t.keeper
	s.mu.Unlock()
	if keeper != nil {
		_ = api.KeeperWithdraw.Notify(keeper, id)
	}
}

// sendToEnded answers from the traces, which may hold this very send.
func sendToEnded(t *tracked, st run.Status, p api.SendParams) (run.Result, error) {
	ledger, err := runlog.ReadPrompts(func(each func(run.Event)) error { return runlog.History(t.dir.Agent(), st.Generation, each) })
	if err != nil {
		return run.Result{}, err
	}
	sum := run.PromptSum(p.Text)
	if result, ok := ledger.Repeat(p.ID, sum); ok {
		return result, nil
	}
	ended := errEnded(st)
	return run.Result{Verdict: run.NotTyped, SHA256: sum, ID: p.ID, Reason: ended.Error(), Hint: hint.Of(ended)}, nil
}

func (s *server) keys(ctx context.Context, p api.KeysParams) (rpc.None, error) {
	params := func(time.Duration) api.KeysParams { return p }
	return askOnce(ctx, s, p.Target, keeperTimeout, api.KeeperKeys, params)
}

func (s *server) control(ctx context.Context, p api.ControlParams) (run.Controlled, error) {
	return askOnce(ctx, s, p.Target, p.Timeout, api.KeeperControl, func(left time.Duration) api.ControlParams {
		p.Timeout = left
		return p
	})
}

// askOnce makes a call to a keeper that is not safe to repeat. params is given what is left of the timeout.
func askOnce[P, R any](
	ctx context.Context, s *server, target api.Target, timeout time.Duration,
	m rpc.Method[P, R], params func(left time.Duration) P,
) (result R, err error) {
	t, err := s.lookup(target)
	if err != nil {
		return result, err
	}
	left, err := s.reachKeeper(ctx, t, timeout)
	if err != nil {
		return result, s.explained(t, err)
	}
	ctx, cancel := context.WithTimeout(ctx, api.VerdictLimit(left))
	defer cancel()
	keeper, err := s.keeperOf(ctx, t, nil)
	if err == nil {
		result, err = m.Call(ctx, keeper, params(left))
	}
	if errors.Is(err, rpc.ErrLost) {
		err = errors.New("the keeper went away, and may or may not have done it")
	}
	return result, s.explained(t, err)
}

func (s *server) explain(ctx context.Context, target api.Target) (api.Explanation, error) {
	t, err := s.lookup(target)
	if err != nil {
		return api.Explanation{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, keeperTimeout)
	defer cancel()
	e, err := askKeeper(ctx, s, t, api.KeeperExplain, func() rpc.None { return rpc.None{} })
	if errors.Is(err, errNoKeeper) {
		return api.Explanation{Source: "trace", Evidence: []string{"trace: " + string(t.dir)}}, nil
	}
	return e, s.explained(t, err)
}
