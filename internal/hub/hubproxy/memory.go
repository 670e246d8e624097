package hubproxy

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
)

const useMemory rpc.Method[api.MemoryRequest, json.RawMessage] = "memory"

// Memory is an agent's [memory.Client].
func (c Client) Memory(ctx context.Context, op string, params json.RawMessage) (answer json.RawMessage, err error) {
	answer, err = useMemory.Call(ctx, c, api.MemoryRequest{Op: op, Params: params})
	return answer, withHint(err)
}

func (s *Server) memory(ctx context.Context, r api.MemoryRequest) (json.RawMessage, settle, error) {
	s.recordCall("memory")
	answer, err := s.Memory(ctx, r.Op, r.Params)
	return answer, nil, err
}

var memoryPath = lazy.Regexp(`(?i)^/v1/agents/[^/]+/memory(?:/|$)`)

// mayWrite applies the agent's memory policy to the hub's memory routes, as belay's own commands do.
func (s *Server) mayWrite(route string) error {
	if !memoryPath().MatchString(route) {
		return nil
	}
	return memory.Caller{Name: s.Name, May: s.MemoryPolicy()}.MayWrite(memory.Personal)
}
