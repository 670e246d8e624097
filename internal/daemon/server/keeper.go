package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/panes"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// maxAgentCalls bounds the calls of one agent that are under way, since they go on after it has given up.
const maxAgentCalls = 64

// keeperConn serves a keeper on one connection.
type keeperConn struct {
	runs     *runs.Registry
	panes    *panes.Panes
	hub      *embeddedHub
	forAgent agentParts
	// greeted releases the keep-alive for whoever started the supervisor.
	greeted func()

	peer *peer
	// joined is the run that the peer was proved to keep, or nil before Join.
	joined     atomic.Pointer[runs.Run]
	agentCalls atomic.Int32
}

func (k *keeperConn) addHandlers(h rpc.Handlers) {
	api.Join.Handle(h, k.join)
	api.Update.Handle(h, afterJoin(k, k.update))
	api.Moved.Handle(h, afterJoin(k, k.moved))
	api.Look.Handle(h, afterJoin(k, k.look))
	api.AgentsMemory.Handle(h, afterJoin(k, k.memory))
	api.AsAgent.Handle(h, afterJoin(k, k.relay))
}

// afterJoin gives a handler the keeper's run, and refuses a caller that has none.
func afterJoin[P, R any](
	k *keeperConn, serve func(context.Context, *runs.Run, P) (R, error),
) func(context.Context, P) (R, error) {
	return func(ctx context.Context, params P) (result R, err error) {
		r := k.joined.Load()
		if r == nil {
			return result, errors.New("the caller has not joined")
		}
		return serve(ctx, r, params)
	}
}

// join adopts a keeper, which must be the process that the run's facts name.
func (k *keeperConn) join(_ context.Context, j api.JoinParams) (rpc.None, error) {
	conn := k.peer.connection()
	defer k.greeted()
	if j.Version > api.Version {
		return rpc.None{}, api.ErrVersion.Errorf("the running supervisor speaks version %d, and this keeper %d",
			api.Version, j.Version)
	}
	r, err := k.runs.Find(api.Target{Name: j.Facts.Name, Generation: j.Facts.Generation})
	if err != nil {
		return rpc.None{}, err
	}
	if err := r.Join(conn, k.peer.pid, j.Facts, func() { k.joined.Store(r) }); err != nil {
		return rpc.None{}, err
	}
	// A keeper that joins late has missed the screens so far.
	k.panes.Resend(r)
	return rpc.None{}, nil
}

func (k *keeperConn) disconnected() {
	if r := k.joined.Load(); r != nil {
		r.Leave(k.peer.connection())
	}
}

func (k *keeperConn) update(_ context.Context, r *runs.Run, f run.Facts) (rpc.None, error) {
	r.Learn(f)
	return rpc.None{}, nil
}

func (k *keeperConn) moved(_ context.Context, r *runs.Run, _ rpc.None) (rpc.None, error) {
	k.panes.Moved(r)
	return rpc.None{}, nil
}

func (k *keeperConn) look(ctx context.Context, r *runs.Run, _ rpc.None) (api.ScreenUpdate, error) {
	return k.panes.Read(ctx, r)
}

func (k *keeperConn) memory(ctx context.Context, r *runs.Run, p api.MemoryParams) (json.RawMessage, error) {
	return k.hub.memoryAs(ctx, memory.Caller{Name: r.Name(), May: p.May}, p.MemoryRequest)
}

// relay serves a call that the keeper passes on from its agent.
func (k *keeperConn) relay(ctx context.Context, r *runs.Run, call api.AgentCall) (json.RawMessage, error) {
	underWay := k.agentCalls.Add(1)
	defer k.agentCalls.Add(-1)
	if underWay > maxAgentCalls {
		return nil, fmt.Errorf("an agent may have at most %d calls under way", maxAgentCalls)
	}
	if upstream := k.hub.upstream; upstream != nil {
		return upstream.AsAgent(ctx, call)
	}
	agent := agentCaller{agentParts: k.forAgent, run: r, policy: call.Policy}
	serve := agent.handlers()[call.Method]
	if serve == nil {
		return nil, fmt.Errorf("an agent cannot call %.40q", call.Method)
	}
	ctx, cancel := context.WithTimeout(ctx, min(cmp.Or(call.Timeout, api.MaxRelayed), api.MaxRelayed))
	defer cancel()
	result, err := serve(ctx, &call.Params)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}
