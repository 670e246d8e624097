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

// Try takes the lock at path, creating the file, or returns ErrHeld. Closing
// the file releases the lock.
func Try(path string) (*os.File, error) {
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
	return f, nil
}

// Wait is Try, repeated until ctx is done. It polls, because a blocked
// flock(2) cannot be cancelled.
func Wait(ctx context.Context, path string) (*os.File, error) {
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
