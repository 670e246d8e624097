// Package driver is the contract between the keeper and a way of talking to an agent.
//
// Package pty implements it for an agent on a terminal, and package pipe for one on pipes. A driver knows how to give
// the agent one prompt, and how to tell whether it went in. Order, repeats and the trace are left to package prompt.
package driver

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// Capabilities say what a driver can do. They never change, and a driver never claims what it lacks.
type Capabilities struct {
	// Terminal means that the agent must be given a PTY. Without it, the agent gets pipes.
	Terminal bool
	// Screen means that belay can read what the agent shows. Without it, belay cannot see the agent
	// wait, so a prompt is typed at once, and the best verdict is run.Sent.
	Screen bool
}

// A Driver talks to one agent. Until Attach has succeeded, only Capabilities may be called.
// After that it is safe for concurrent use.
type Driver interface {
	Capabilities() Capabilities
	// Attach starts to relay the agent's streams. It is called once, before the agent starts.
	Attach(Streams) (Relay, error)
	// Ready returns once Reserve would not have to wait, by what is already known, or with ctx's error.
	Ready(ctx context.Context) error
	// Reserve waits until the agent can take a prompt, and holds a person's keys back until the slot is released.
	// It types nothing. If ctx ends first, the error says what was in the way. Seen is valid either way.
	Reserve(ctx context.Context) (Slot, Seen, error)
	// Press presses named keys, whatever the agent's state. If any name is unknown, it presses none.
	Press(ctx context.Context, keys []string) error
	// Quit interrupts an agent that was working, or asks an idle one to exit in the way that its profile gives.
	// It reports whether it has asked.
	Quit(ctx context.Context, was lifecycle.State) bool
}

// A Slot is the right to give the agent one prompt. Its methods are called in order, each at most once.
type Slot interface {
	// Prepare returns an error if the text cannot reach the agent whole. It types nothing.
	// With raw, the sender accepts that the agent may take parts of the text for keys.
	Prepare(text string, raw bool) error
	// Send gives the agent the prepared text, and finds out within timeout what came of it.
	// It never types the text twice. ctx ends only when the run does.
	Send(ctx context.Context, timeout time.Duration) Outcome
	// Release lets a person's keys through again. It is always called.
	Release()
}

// A Relay carries bytes between the agent and the keeper's own standard streams.
type Relay interface {
	// OpenInput lets the caller's input through, if that had to wait for the boot prompt. It is called once.
	OpenInput()
	// Drain waits a little for the last output, once the agent is dead. It returns why output was lost, if any was.
	Drain() error
	// Flush waits for all of the output, however slow its reader, or until ctx ends.
	Flush(ctx context.Context)
	// Close puts the keeper's streams back as they were.
	Close()
}

// Streams are the keeper's ends of the agent's standard streams.
type Streams struct {
	// PTY is the master side, for a driver with the Terminal capability. Any other driver gets the three pipes.
	PTY                   *os.File
	Stdin, Stdout, Stderr *os.File
	// Root is the pid of the process from which all of the agent's processes descend.
	Root int
	// IsGuest, if set, tells the children of Root that the operator has started from those of the agent.
	IsGuest func(pid int) bool
}

// Seen is what a driver last saw of the agent. It is zero if the driver did not look.
type Seen struct {
	State  lifecycle.State
	Screen adapters.Screen
}

// Outcome is what came of a prompt.
type Outcome struct {
	Verdict run.Verdict
	// Method names the evidence for the verdict, if that is not the screen.
	Method string
	// Err says why the prompt did not go in.
	Err  error
	Seen Seen
	// Unread means that the text was typed and taken back before the agent read any of it.
	Unread bool
}

// Failed is the outcome of a prompt that was typed, at least in part, and not submitted.
func Failed(err error) Outcome { return Outcome{Verdict: run.NotSubmitted, Err: err} }

// ErrUnread means that the agent did not read a prompt in time.
var ErrUnread = hint.With(
	errors.New("the agent did not read its input, and what it left unread was withdrawn"),
	"see what it is doing with belay read")
