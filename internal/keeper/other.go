//go:build !linux

package keeper

import (
	"errors"

	"github.com/belay/belay/internal/state"
)

// Keep needs Linux.
func Keep(state.Run) error { return errors.ErrUnsupported }
