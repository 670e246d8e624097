package proc

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// handle is a pidfd in the runtime's poller, so a wait costs no thread.
type handle struct{ *os.File }

func openPidfd(pid int) (handle, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	// EINVAL and ENOENT: the pid now belongs to a thread, or is being reaped.
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return handle{}, ErrGone
	} else if err != nil {
		return handle{}, os.NewSyscallError("pidfd_open", err)
	}
	return handle{os.NewFile(uintptr(fd), "pidfd")}, nil
}

func readable(fd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

func (h handle) ended() (ended bool) {
	if raw, err := h.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { ended = readable(fd) })
	}
	return ended
}

func (h handle) wait(ctx context.Context) error {
	raw, err := h.SyscallConn()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = h.SetReadDeadline(time.Now()) })()
	if err := raw.Read(readable); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return ctx.Err()
}

func (h handle) signal(sig syscall.Signal) error {
	raw, err := h.SyscallConn()
	if err != nil {
		return err
	}
	if ctlErr := raw.Control(func(fd uintptr) { err = unix.PidfdSendSignal(int(fd), sig, nil, 0) }); ctlErr != nil {
		return ctlErr
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return os.NewSyscallError("pidfd_send_signal", err)
}
