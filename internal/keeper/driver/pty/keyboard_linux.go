package pty

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/keeper/driver/stdio"
	"github.com/belay/belay/internal/keeper/driver/typist"
)

// This file is the terminal as a typist.Keyboard: it asks the kernel about the input queue.

func (t *terminal) Modes() (m typist.Modes) {
	m.Paste, _ = t.observer.Modes()
	_ = stdio.WithFd(t.master, func(fd int) error {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		m.Canonical = err == nil && modes.Lflag&unix.ICANON != 0
		m.Raw = !m.Canonical
		return err
	})
	return m
}

func (t *terminal) Escape() string { return t.keys.asked().Escape() }

// pending reports whether a side of the terminal has something to read, or cannot tell.
func pending(side *os.File) bool {
	waiting := 0
	err := stdio.WithFd(side, func(fd int) (err error) {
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
	found, doubt := proc.Awaits(t.tree, device)
	if !found && doubt == nil {
		return false
	}
	t.taking.Lock()
	defer t.taking.Unlock()
	return !pending(t.master)
}

func (t *terminal) OnlyListening() bool {
	device, err := t.slave.Stat()
	return err == nil && proc.OnlyAwaits(t.tree, device)
}

func (t *terminal) Withdraw() string {
	buf := make([]byte, 4<<10)
	var n int
	_ = stdio.WithFd(t.slave, func(fd int) (err error) {
		n, err = unix.Read(fd, buf)
		return err
	})
	return string(buf[:max(0, n)])
}

func (t *terminal) Discard() {
	_ = stdio.WithFd(t.slave, func(fd int) error { return unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) })
}
