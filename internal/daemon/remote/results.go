package remote

import (
	"context"

	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Result implements service.Evidence.
func (s *Service) Result(ctx context.Context, q api.TurnQuery) (run.TurnResult, error) {
	return service.Call(ctx, s.Connection, callResult, q)
}
