// Package pty is the driver for an agent on a terminal. It relays between the agent's own PTY and the pane, and asks
// the kernel what the agent has read. Package typist does the typing.
package pty

import (
	"os"

	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/driver/stdio"
	"github.com/belay/belay/internal/keeper/driver/typist"
)

// Capabilities returns those of a driver in a pane that belay can, or cannot, read.
func Capabilities(screen bool) driver.Capabilities {
	return driver.Capabilities{Terminal: true, Screen: screen}
}

// Config is what a Driver works with.
type Config struct {
	typist.Config
	// PaneIn and PaneOut are the keeper's own terminal.
	PaneIn, PaneOut *os.File
	// HangUp is called when that terminal has gone.
	HangUp func()
	// KeyModes, if set, means that the pane has no keyboard protocol of its own, so that the driver provides them.
	// It is called with what a viewer must send its terminal, whenever the agent sets a mode.
	KeyModes func(request string)
	// NewRecorder is called by Attach.
	NewRecorder func() *stdio.Recorder
}

// Driver implements [driver.Driver] on Linux.
type Driver struct {
	*typist.Typist
	config Config
}

// New returns a Driver that is not yet attached.
func New(c Config) *Driver { return &Driver{Typist: typist.New(c.Config), config: c} }
