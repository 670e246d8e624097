package door

import (
	"context"
	"time"

	"github.com/belay/belay/internal/base/wait"
)

// AwaitModelCalls returns at a moment when every call to a model has been counted, or when ctx is done.
func (d *Door) AwaitModelCalls(ctx context.Context) {
	for d.CallingModel() {
		if !wait.Sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}

// CallingModel reports whether a call to a model is yet to be counted.
func (d *Door) CallingModel() bool {
	if !d.models.calls.TryLock() { // Lock would hold up new calls while it waits
		return true
	}
	d.models.calls.Unlock()
	return false
}
