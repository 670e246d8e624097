//go:build !linux

package confine

import (
	"context"
	"errors"
)

// Try needs Linux.
func Try(context.Context, Spec) (Report, error) { return Report{}, errors.ErrUnsupported }
