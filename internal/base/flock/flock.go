// Package flock takes exclusive file locks, which end with their holder however it dies.
package flock

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/wait"
)

// ErrHeld means that someone else has the lock.
var ErrHeld = errors.New("the lock is held")

// A Lock is an open file that may be locked.
type Lock struct{ *os.File }

// Close releases the lock and closes the file. Closing alone would not release it at once: a child that is being
// started has a copy of every open file until it runs its program.
func (l *Lock) Close() error {
	if l == nil {
		return os.ErrInvalid
	}
	if raw, err := l.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Flock(int(fd), unix.LOCK_UN) })
	}
	return l.File.Close()
}

// Try takes the lock at path, creating the file, or returns ErrHeld.
func Try(path string) (*Lock, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, ErrHeld
		}
		return nil, &os.PathError{Op: "flock", Path: path, Err: err}
	}
	return &Lock{f}, nil
}

// Wait is Try, repeated until ctx is done. It polls, because a blocked
// flock(2) cannot be cancelled.
func Wait(ctx context.Context, path string) (*Lock, error) {
	backoff := wait.Backoff{First: 500 * time.Microsecond, Max: 25 * time.Millisecond, Factor: 1.5}
	for {
		f, err := Try(path)
		if !errors.Is(err, ErrHeld) {
			return f, err
		}
		if !backoff.Sleep(ctx) {
			return nil, errors.Join(ErrHeld, ctx.Err())
		}
	}
}
