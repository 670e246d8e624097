package server

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

func (o *operatorConn) allow(ctx context.Context, p api.AllowParams) (run.Status, error) {
	s := o.server
	r, err := s.runs.Find(p.Target)
	if err != nil {
		return run.Status{}, err
	}
	err = s.policies.Allow(ctx, r, s.runs.States(), p)
	return r.State().Status(), err
}

func (o *operatorConn) decline(ctx context.Context, p api.AllowParams) (run.Status, error) {
	r, err := o.server.runs.Find(p.Target)
	if err != nil {
		return run.Status{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, runs.KeeperTimeout)
	defer cancel()
	facts, err := runs.AskKeeper(ctx, r, api.KeeperDecline, func() policies.Rule { return p.Rule })
	if err != nil {
		return run.Status{}, r.Explain(err)
	}
	r.Learn(facts)
	return r.State().Status(), nil
}

// attendance counts the consoles at which a person can answer a question about a connection.
type attendance struct {
	// life ends every call, so that the supervisor can exit.
	life context.Context

	changing sync.Mutex
	consoles wait.Value[int]
}

func (a *attendance) add(n int) {
	a.changing.Lock()
	defer a.changing.Unlock()
	a.consoles.Set(a.consoles.Get() + n)
}

func (a *attendance) attend(ctx context.Context, _ rpc.None) (rpc.None, error) {
	a.add(1)
	defer a.add(-1)
	select {
	case <-ctx.Done():
	case <-a.life.Done():
	}
	return rpc.None{}, nil
}

func (a *attendance) attended(context.Context, rpc.None) (bool, error) {
	return a.consoles.Get() > 0, nil
}

func (a *attendance) unattended(ctx context.Context, _ rpc.None) (rpc.None, error) {
	_, err := a.consoles.Until(ctx, func(n int) bool { return n == 0 })
	return rpc.None{}, err
}
