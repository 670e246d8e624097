package keeper

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/keeper/delivery"
)

// This file is what delivery asks of the terminal's input queue.

func (t *terminal) Modes() (m delivery.Modes) {
	m.Paste, _ = t.observer.modes()
	_ = withFd(t.master, func(fd int) error {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		m.Canonical = err == nil && modes.Lflag&unix.ICANON != 0
		m.Raw = !m.Canonical
		return err
	})
	return m
}

// pending reports whether a side of the terminal has something to read, or cannot tell.
func pending(side *os.File) bool {
	waiting := 0
	err := withFd(side, func(fd int) (err error) {
		// A poll that finds nothing first waits for bytes on their way to the line discipline.
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); err != nil {
			return err
		}
		waiting, err = unix.IoctlGetInt(fd, unix.TIOCINQ)
		return err
	})
	return waiting > 0 || err != nil
}

func (t *terminal) Unread() bool {
	unread := pending(t.slave)
	if t.ended.Load() {
		return t.unread.Load()
	}
	return unread
}

func (t *terminal) Listening() bool {
	if t.Unread() {
		return false
	}
	device, err := t.slave.Stat()
	if err != nil {
		return false
	}
	if found, doubt := proc.Awaits(t.tree, device); !found && doubt == nil {
		return false
	}
	t.taking.Lock()
	defer t.taking.Unlock()
	return !pending(t.master)
}

// openInput has nothing to do: a person may have to answer a dialog before the boot prompt can go in.
func (*terminal) openInput() {}

func (t *terminal) onlyListening() bool {
	device, err := t.slave.Stat()
	return err == nil && proc.OnlyAwaits(t.tree, device)
}

func (t *terminal) Withdraw() string {
	buf, n := make([]byte, 4<<10), 0
	_ = withFd(t.slave, func(fd int) (err error) {
		n, err = unix.Read(fd, buf)
		return err
	})
	return string(buf[:max(0, n)])
}

func (t *terminal) Discard() {
	_ = withFd(t.slave, func(fd int) error { return unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) })
}
