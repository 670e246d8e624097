package stdio

import (
	"os"

	"golang.org/x/term"

	"github.com/belay/belay/adapters"
)

// WithFd lends out a descriptor without taking it from the runtime's poller.
func WithFd(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	if err := raw.Control(func(fd uintptr) { useErr = use(int(fd)) }); err != nil {
		return err
	}
	return useErr
}

// PaneSize returns the size of a terminal, or that of a pane that nobody views if f has none.
func PaneSize(f *os.File) (cols, rows int) {
	err := WithFd(f, func(fd int) (err error) {
		cols, rows, err = term.GetSize(fd)
		return err
	})
	if err != nil || cols == 0 || rows == 0 {
		return adapters.Cols, adapters.Rows
	}
	return cols, rows
}
