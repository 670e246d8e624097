// Package rawmode has what a program needs to relay a terminal: raw mode, the terminal's size, and notice of a resize.
package rawmode

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/term/paneproto"
)

// Enter puts a terminal in raw mode, and returns the function that restores its earlier mode.
func Enter(fd int) (restore func(), err error) {
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	return func() { _ = term.Restore(fd, saved) }, nil
}

// Size returns a terminal's size, or the default size of a pane if the terminal has none.
func Size(fd int) paneproto.Size {
	cols, rows, err := term.GetSize(fd)
	if err != nil || cols == 0 || rows == 0 {
		cols, rows = adapters.Cols, adapters.Rows
	}
	return paneproto.Size{Cols: uint16(cols), Rows: uint16(rows)}
}

// Resizes reports when this process's terminal changes size. Several changes may be reported as one.
type Resizes chan os.Signal

// WatchResizes reports until Stop is called. Call it before reading the size, so that no change is missed.
func WatchResizes() Resizes {
	resized := make(Resizes, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	return resized
}

// Trigger reports a change although there was none.
func (r Resizes) Trigger() {
	select {
	case r <- syscall.SIGWINCH:
	default:
	}
}

// Stop ends the reports. It does not close the channel.
func (r Resizes) Stop() { signal.Stop(r) }
