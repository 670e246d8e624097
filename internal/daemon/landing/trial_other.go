//go:build !linux

package landing

import (
	"context"
	"errors"
)

func (trial) run(context.Context) (Verdict, error) { return Verdict{}, errors.ErrUnsupported }
