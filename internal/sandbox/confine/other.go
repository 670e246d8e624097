//go:build !linux

package confine

import (
	"context"
	"errors"
)

// Init needs Linux.
func Init() error { return errors.ErrUnsupported }

// Reap needs Linux.
func (Tree) Reap(context.Context) error { return errors.ErrUnsupported }
