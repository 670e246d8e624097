package remote

import (
	"context"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/spec"
)

// callKnowsClones does nothing. A belay that has no clones does not know it.
const callKnowsClones rpc.Method[rpc.None, rpc.None] = "far.clones"

// checkKnowsClones fails if the host's belay is too old for a clone. It would run the agent in the user's files.
func (s *Service) checkKnowsClones(ctx context.Context, agent spec.Request) error {
	if !agent.Clone {
		return nil
	}
	_, err := service.Call(ctx, s.Connection, callKnowsClones, rpc.None{})
	return err
}
