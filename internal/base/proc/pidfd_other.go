//go:build !linux

package proc

import (
	"context"
	"errors"
	"os"
	"syscall"
)

type handle struct{ *os.File }

func openPidfd(int) (handle, error)        { return handle{}, errors.ErrUnsupported }
func (handle) ended() bool                 { return false }
func (handle) wait(context.Context) error  { return errors.ErrUnsupported }
func (handle) signal(syscall.Signal) error { return errors.ErrUnsupported }
