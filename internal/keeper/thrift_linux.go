package keeper

import (
	"context"
	"runtime"
	"runtime/debug"
	"time"
)

// settling is how long after its agent's start a keeper has done its first work.
const settling = 2 * time.Second

// thrive sets the runtime for one of many keepers, each of which allocates little. It does not
// collect during a launch, and then gives back what that took.
func (k *keeper) thrive(ctx context.Context) {
	debug.SetGCPercent(-1)
	select {
	case <-k.running:
	case <-time.After(settling):
	case <-ctx.Done():
	}
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(25)
	if sleep(ctx, settling) {
		debug.FreeOSMemory()
	}
}
