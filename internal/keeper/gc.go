package keeper

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/belay/belay/internal/base/proc"
)

// settling is how long a launch is expected to take.
const settling = 2 * time.Second

// tuneGC sets Go's collector for one of many keepers, each of which does little. It
// collects nothing during the launch, and afterwards gives back what that took.
func tuneGC(ctx context.Context, running <-chan struct{}) {
	debug.SetGCPercent(-1)
	select {
	case <-running:
	case <-time.After(settling):
	case <-ctx.Done():
	}
	tightenGC()
}

func tightenGC() {
	debug.SetGCPercent(25)
	proc.TrimSoon()
}

// loosenGC lets the heap grow until tightenGC, for work that needs much memory for a moment.
func loosenGC() { debug.SetGCPercent(400) }
