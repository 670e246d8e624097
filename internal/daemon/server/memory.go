package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
)

func (s *server) memory(ctx context.Context, r api.MemoryRequest) (json.RawMessage, error) {
	return s.memoryAs(ctx, memory.Caller{Name: memory.Operator}, r)
}

// agentsMemory takes the agent's name from the run that this keeper was proved to keep.
func (p *peer) agentsMemory(ctx context.Context, params api.MemoryParams) (json.RawMessage, error) {
	p.mu.Lock()
	t := p.kept
	p.mu.Unlock()
	if t == nil {
		return nil, errors.New("the caller has not joined")
	}
	return p.memoryAs(ctx, memory.Caller{Name: t.dir.Agent().Name(), May: params.May}, params.MemoryRequest)
}

func (s *server) memoryAs(ctx context.Context, who memory.Caller, r api.MemoryRequest) (json.RawMessage, error) {
	if s.hub == nil {
		return nil, fmt.Errorf("cannot reach the memory: %w", s.hubErr)
	}
	return s.hub.Memory(ctx, who, r)
}

// remembers reports whether an agent of this name could read a record that others cannot.
func (s *server) remembers(ctx context.Context, name string) (bool, error) {
	var operator memory.Client = func(ctx context.Context, op string, params json.RawMessage) (json.RawMessage, error) {
		return s.memory(ctx, api.MemoryRequest{Op: op, Params: params})
	}
	for _, retired := range []bool{false, true} {
		f := memory.Filter{Agent: name, Scopes: []string{memory.Personal, memory.Shared}, Retired: retired, Limit: 1}
		if found, err := memory.List.Call(ctx, operator, f); len(found) > 0 || err != nil {
			return true, err
		}
	}
	return false, nil
}

func (s *server) eraseMemory(name string) error {
	if s.hub == nil {
		return s.hubErr
	}
	return s.hub.RemoveMemory(s.ctx, name)
}
