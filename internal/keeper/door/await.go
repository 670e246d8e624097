package door

import (
	"context"
	"time"

	"github.com/belay/belay/internal/base/wait"
)

// AwaitModelCalls returns at a moment when every call to a model has been counted, or when ctx is done.
func (d *Door) AwaitModelCalls(ctx context.Context) {
	// Lock would hold up new calls while it waits.
	for !d.models.calls.TryLock() {
		if !wait.Sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
	d.models.calls.Unlock()
}
