package remote

import (
	"context"

	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
)

// Allow implements service.Connections. Any file that it changes is on the host.
func (s *Service) Allow(ctx context.Context, r api.AllowRequest) (api.Allowance, error) {
	return service.Call(ctx, s.Connection, callAllow, r)
}
