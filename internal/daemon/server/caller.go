package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/policies"
)

// maxAgentCalls bounds those of one agent that are under way, since they go on after it has given up.
const maxAgentCalls = 64

// A caller is an agent. It is known by the run that its keeper was proved to keep, never by what it says.
type caller struct {
	*server
	run    *tracked
	policy policies.Policy
}

func (p *peer) asAgent(ctx context.Context, call api.AgentCall) (json.RawMessage, error) {
	p.mu.Lock()
	c := caller{p.server, p.kept, call.Policy}
	p.mu.Unlock()
	if c.run == nil {
		return nil, errors.New("the caller has not joined")
	}
	defer p.agentCalls.Add(-1)
	if p.agentCalls.Add(1) > maxAgentCalls {
		return nil, fmt.Errorf("an agent may have at most %d calls under way", maxAgentCalls)
	}
	h := rpc.Handlers{}
	api.Lock.Handle(h, c.lock)
	c.manage(h)
	serve := h[call.Method]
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
