package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
)

// rejoinTimeout is how long an agent's call waits for there to be a supervisor.
const rejoinTimeout = 30 * time.Second

// relay passes the agent's call to the supervisor, and to the next if that one dies.
func (k *keeper) relay(ctx context.Context, call api.Relayed) (json.RawMessage, error) {
	for {
		joining, cancel := context.WithTimeout(ctx, rejoinTimeout)
		conn, err := k.link.await(joining)
		if cancel(); err != nil {
			return nil, err
		}
		policy, _ := k.rules.current()
		answer, err := api.AsAgent.Call(ctx, conn, api.AgentCall{Relayed: call, Policy: policy})
		if !errors.Is(err, rpc.ErrLost) || !wait.Sleep(ctx, 20*time.Millisecond) {
			return answer, err
		}
	}
}
