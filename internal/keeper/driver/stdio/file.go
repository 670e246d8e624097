package stdio

import (
	"os"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/term/paneproto"
	"github.com/belay/belay/internal/term/rawmode"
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
	size := paneproto.Size{Cols: adapters.Cols, Rows: adapters.Rows}
	_ = WithFd(f, func(fd int) error {
		size = rawmode.Size(fd)
		return nil
	})
	return int(size.Cols), int(size.Rows)
}
