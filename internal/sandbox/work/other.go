//go:build !linux

package work

import (
	"context"
	"errors"
	"io"
)

func (job) run(context.Context, io.Reader, io.Writer) error { return errors.ErrUnsupported }
