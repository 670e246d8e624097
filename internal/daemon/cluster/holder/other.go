//go:build !linux

package holder

import (
	"context"
	"errors"
	"fmt"
)

var errNotLinux = fmt.Errorf("an agent's pod must run Linux: %w", errors.ErrUnsupported)

// Guard works only on Linux.
func Guard() error { return errNotLinux }

// Hold works only on Linux.
func Hold(context.Context) error { return errNotLinux }
