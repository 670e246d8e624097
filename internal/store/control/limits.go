package control

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/hint"
)

// ErrSilent means that the supervisor is running but did not answer in time. The call may still take effect.
var ErrSilent = hint.With(errors.New("the supervisor does not answer"),
	"it may be frozen or held by a debugger; killing it is safe, and agents run on")

// minAnswerTime is the time that a live process gets to answer, however short the caller's timeout.
const minAnswerTime = 3 * time.Second

// Reach bounds the first call of an operation that has a timeout. It also
// returns what remains of the timeout: at least a second, unless the timeout was shorter.
func Reach(ctx context.Context, timeout time.Duration, first func(context.Context) error) (time.Duration, error) {
	due := time.Now().Add(timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, max(timeout, minAnswerTime), ErrSilent)
	defer cancel()
	err := first(ctx)
	return max(time.Until(due), min(timeout, time.Second)), err
}
