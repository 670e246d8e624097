package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
)

const memoryTimeout = 30 * time.Second

// memory is the agent's memory.Client. The store is the supervisor's, whichever hub the agent is on.
func (k *keeper) memory(ctx context.Context, op string, params json.RawMessage) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	r := api.MemoryRequest{Op: op, Params: params}
	for {
		conn, err := k.link.await(ctx)
		if err != nil {
			return nil, err
		}
		policy, _ := k.rules.current()
		answer, err := api.AgentsMemory.Call(ctx, conn, api.MemoryParams{MemoryRequest: r, May: policy.Memory})
		if !errors.Is(err, rpc.ErrLost) {
			return answer, err
		} else if !memory.Reads(r) || !wait.Sleep(ctx, 20*time.Millisecond) {
			return nil, hint.With(err, "it may have been done; look before you repeat it, or remember with --key")
		}
	}
}
