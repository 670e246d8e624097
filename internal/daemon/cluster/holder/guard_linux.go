package holder

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/model/api"
)

// timerFD is the descriptor on which the holder finds the guard's timer.
const timerFD = 3

// Guard starts the holder, and returns when that has exited or the lease is over. The caller must exit at once.
func Guard() error {
	if os.Getpid() != 1 {
		return errors.New("cannot guard a pod: belay is not its first process, so its exit would not end the agent")
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	// This clock goes on while the node is suspended, as the controller's does.
	timer, err := unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("cannot time the lease: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	attributes := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2, uintptr(timer)}}
	holder, err := syscall.ForkExec(self, []string{self, api.HolderCommand}, attributes)
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", self, err)
	}
	over := make(chan error, 2)
	go func() { over <- awaitTimer(timer) }()
	go func() { over <- reapUntil(holder) }()
	for {
		select {
		case <-signals:
			_ = unix.Kill(holder, unix.SIGTERM) // it may have just exited
		case err := <-over:
			// The exit would do this too, but only after the error has been printed, which can block.
			_ = unix.Kill(-1, unix.SIGKILL)
			return err
		}
	}
}

func awaitTimer(timer int) error {
	for {
		_, err := unix.Read(timer, make([]byte, 8))
		if !errors.Is(err, unix.EINTR) {
			return errors.Join(errors.New("the agent's lease has run out, so it has been killed"), err)
		}
	}
}

// reapUntil collects every process that is left to the pod's first, until the holder is among them.
func reapUntil(holder int) error {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case pid != holder:
		case status.Signaled():
			return fmt.Errorf("the pod's supervisor died of %s", unix.SignalName(status.Signal()))
		case status.ExitStatus() != 0:
			return errors.New("the pod's supervisor has failed")
		default:
			return nil
		}
	}
}

// guardTimer is the holder's end of the guard's timer.
type guardTimer struct{}

// claimGuardTimer checks that this process has inherited the timer, and keeps it from its children.
func claimGuardTimer() error {
	if err := unix.TimerfdGettime(timerFD, &unix.ItimerSpec{}); err != nil || os.Getppid() != 1 {
		return errors.New("cannot hold a run: belay starts this command itself, in an agent's pod")
	}
	unix.CloseOnExec(timerFD)
	return nil
}

func (guardTimer) Now() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // the timer has the same clock; a zero would end the lease early
	return time.Duration(now.Nano())
}

func (guardTimer) KillAt(deadline time.Duration) error {
	at := &unix.ItimerSpec{Value: unix.NsecToTimespec(max(int64(deadline), 1))} // zero would stop the timer
	return unix.TimerfdSettime(timerFD, unix.TFD_TIMER_ABSTIME, at, nil)
}
