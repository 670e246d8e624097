package service

import (
	"context"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Landings puts the work of agents on the operator's branches.
type Landings interface {
	// Land lands one agent's work, and is safe to repeat. Work that does not land is an outcome, and not an error.
	Land(context.Context, api.LandRequest) (run.Landing, error)
}
