package proc

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// WithTimerSlack calls start on a thread whose timers may be this late, as may those of all that it forks.
func WithTimerSlack(slack time.Duration, start func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if was, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err == nil {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
		defer func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(was), 0, 0, 0) }()
	}
	start()
}
