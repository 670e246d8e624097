package adapters

import (
	"context"
	"errors"
	"os"
)

// The size of a pane that nobody views.
const (
	Cols = 120
	Rows = 40
)

// DetachKey, which is Ctrl-], ends an attach on every substrate.
const DetachKey = 0x1d

var (
	// ErrGone means that the pane, or the server that held it, no longer exists.
	ErrGone = errors.New("the pane is gone")
	// ErrUnsupported means that the substrate lacks the capability that the call needs.
	ErrUnsupported = errors.New("the substrate cannot do this")
)

// An Adapter drives the panes of one substrate. Its methods are safe for
// concurrent use. Unless the substrate is plain, they also work on a [Pane]
// that another process opened.
type Adapter interface {
	// Probe reports what this installation of the substrate can do.
	Probe(ctx context.Context) (Info, error)

	// Open runs spec.Argv in a new pane, with no shell between. It starts
	// the substrate's server if the adapter owns that server.
	Open(ctx context.Context, spec Spec) (Pane, error)

	// Send writes exactly these bytes to the pane's input.
	Send(ctx context.Context, p Pane, input []byte) error

	// Read returns the screen as it is now, however far a viewer has scrolled.
	Read(ctx context.Context, p Pane) (Screen, error)

	// Watch calls changed with the current screen, and then with later ones
	// that differ, skipping some under load but never the last. It returns
	// ErrGone once the pane's process has ended, or else ctx's error.
	//
	// A caller that knows when the pane is written to says so on moved. An
	// adapter that polls then leaves a quiet pane alone, and notices its end
	// only after the next such hint. With a nil channel it polls, backing off.
	Watch(ctx context.Context, p Pane, moved <-chan struct{}, changed func(Screen)) error

	// Close removes the pane. It is safe to repeat. It also takes a Pane that
	// has only its ID, to clean up after an Open whose answer was lost.
	Close(ctx context.Context, p Pane) error

	// Shutdown ends the adapter's own server, if one runs, and returns when it
	// is gone. It never starts a server, and leaves a user's own server alone.
	Shutdown(ctx context.Context) error
}

// An Attacher is an adapter whose panes a person can use from a terminal.
type Attacher interface {
	// Attach shows the pane on the terminal, at that terminal's size, until
	// DetachKey is pressed or the pane's process ends (both return nil), or
	// ctx is done. It restores the terminal and the pane's size.
	Attach(ctx context.Context, p Pane, t Terminal) error
}

// Terminal is a person's terminal.
type Terminal struct {
	In, Out  *os.File
	ReadOnly bool
	// Name, if set, is shown over the pane for a few seconds, with the detach key.
	Name string
	// Ready, if set, is called once waiting longer would show no more of the pane's output.
	Ready func()
	// KeyModes is set by belay for a pane that runs its keeper. An adapter that does not pass a program's requests
	// for modified keys through to the terminal may call it, to receive those requests as escape sequences.
	KeyModes func(context.Context) <-chan string
}

// Info describes an installation of a substrate.
type Info struct {
	Substrate    string       `json:"substrate"`
	Version      string       `json:"version,omitempty"`
	Capabilities Capabilities `json:"capabilities"`
}

// Spec says what a new pane runs. It has no environment and no directory,
// because a substrate is no place for either: Argv must fetch its own.
type Spec struct {
	// ID is unique for all time: 1 to 64 ASCII letters, digits, '-' and '_'.
	ID string
	// Title is shown to people. It is never an address.
	Title string
	// Argv starts with an absolute path.
	Argv []string
	// Record, if set, is the absolute path of an asciicast file, in a
	// directory of its own, that a substrate with Recording writes.
	Record string
}

// Pane is a handle that can be stored as JSON and used by a later process.
type Pane struct {
	// Version is that of the adapter's own format for Data.
	Version int `json:"version"`
	// ID is the ID of the Spec that opened the pane.
	ID string `json:"id"`
	// Locator names the pane in the substrate's own terms.
	Locator string `json:"locator"`
	// PID is the process that runs Argv, and ServerPID the one that hosts the
	// pane. They were true at Open, and are zero where unknown.
	PID       int `json:"pid,omitempty"`
	ServerPID int `json:"server_pid,omitempty"`
	// Portable means that the pane can outlive that server, handed to another.
	Portable bool `json:"portable,omitempty"`
	// Data is private to the adapter.
	Data map[string]string `json:"data,omitempty"`
}
