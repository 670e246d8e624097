// Package pipe is the driver for an agent on pipes. It relays exact bytes, and package typist does the typing.
//
// The agent is not given the caller's own descriptors, which could be a terminal or a file outside its sandbox.
package pipe

import (
	"context"
	"os"

	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/driver/stdio"
	"github.com/belay/belay/internal/keeper/driver/typist"
)

// Capabilities returns those of a driver whose output belay can, or cannot, read from a pane.
// Pipes are meant for the plain substrate, which has no pane.
func Capabilities(screen bool) driver.Capabilities { return driver.Capabilities{Screen: screen} }

// Config is what a Driver works with.
type Config struct {
	typist.Config
	// Stdin, Stdout and Stderr are the streams of whoever started the run.
	Stdin, Stdout, Stderr *os.File
	// Printed, if set, is given the agent's standard output.
	Printed func([]byte)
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

// keyboard implements [typist.Keyboard]. What is written to a pipe cannot be seen or taken back, so it counts as read.
type keyboard struct{ *stdio.AgentInput }

// Type writes Enter as the newline that a terminal would have made of it.
func (k keyboard) Type(ctx context.Context, text string) error {
	if text == "\r" {
		text = "\n"
	}
	return k.AgentInput.Type(ctx, text)
}

func (keyboard) Modes() typist.Modes { return typist.Modes{} }
func (keyboard) Escape() string      { return "\x1b" }
func (keyboard) Unread() bool        { return false }
func (keyboard) Listening() bool     { return true }
func (keyboard) OnlyListening() bool { return false }
func (keyboard) Withdraw() string    { return "" }
func (keyboard) Discard()            {}
