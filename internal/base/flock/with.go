package flock

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// With holds the lock at path while it calls do, which must be brief.
func With(path string, do func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	lock, err := Wait(ctx, path)
	if errors.Is(err, ErrHeld) {
		return fmt.Errorf("%s: %w", path, ErrHeld)
	} else if err != nil {
		return err
	}
	defer lock.Close()
	return do()
}
