package remote

import (
	"context"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

const callLand rpc.Method[api.LandRequest, run.Landing] = "far.land"

// Land implements service.Landings. The repository is the one on the host.
func (s *Service) Land(ctx context.Context, r api.LandRequest) (run.Landing, error) {
	return service.Call(ctx, s.Connection, callLand, r)
}
