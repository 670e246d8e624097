package remote

import (
	"context"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

const callDiff rpc.Method[api.DiffRequest, run.Diff] = "far.diff"

// Diff implements service.Evidence.
func (s *Service) Diff(ctx context.Context, r api.DiffRequest) (run.Diff, error) {
	return service.Call(ctx, s.Connection, callDiff, r)
}
