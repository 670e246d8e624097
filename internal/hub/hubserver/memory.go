package hubserver

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
)

func (s *store) memory(who memory.Caller) memory.Session {
	return memory.Session{Caller: who, Tx: s.tx, Now: s.now}
}

// Memory serves a request from belay's own memory commands. They share one store with the hub's memory routes.
func (h *Hub) Memory(ctx context.Context, who memory.Caller, r api.MemoryRequest) (answer json.RawMessage, err error) {
	err = h.transact(ctx, memory.Reads(r), func(s *store) (err error) {
		answer, err = s.memory(who).Serve(r)
		return err
	})
	return answer, err
}

// RemoveMemory erases the personal memory of a local agent that is being removed.
func (h *Hub) RemoveMemory(ctx context.Context, name string) error {
	return h.transact(ctx, false, func(s *store) error {
		s.memory(memory.Caller{Name: memory.Operator}).RemoveAgent(name)
		return nil
	})
}
