package control

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/hint"
)

// ErrSilent means that the supervisor lives and did not answer in time. A call that was made may yet have its effect.
var ErrSilent = hint.With(errors.New("the supervisor does not answer"),
	"it may be frozen or held by a debugger; killing it is safe, and agents run on")

// leastReach is the time that a live process gets to answer, however short the caller's timeout.
const leastReach = 3 * time.Second

// Reach bounds the first exchange of an operation that has a timeout. It also
// returns what remains of the timeout: at least a second, unless the timeout was shorter.
func Reach(ctx context.Context, timeout time.Duration, first func(context.Context) error) (time.Duration, error) {
	due := time.Now().Add(timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, max(timeout, leastReach), ErrSilent)
	defer cancel()
	err := first(ctx)
	return max(time.Until(due), min(timeout, time.Second)), err
}
