package delivery

import (
	"context"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/lifecycle"
)

// Agent is a running agent, as delivery sees it.
type Agent interface {
	Keyboard
	// Glance returns what is known now, and a channel that is closed when that changes.
	Glance() (View, <-chan struct{})
	// Look reads the screen afresh, and then returns what is known.
	Look(ctx context.Context) (View, error)
	// Submitted says that the agent has taken a prompt, and so is about to work.
	Submitted()
}

// Keyboard is an agent's input.
type Keyboard interface {
	// Hold keeps a person's keys back until release is called.
	Hold(ctx context.Context) (release func(), err error)
	// Type writes the text whole, or fails.
	Type(ctx context.Context, text string) error
	Modes() Modes
	// Unread reports whether the agent has yet to read something typed.
	Unread() bool
	// Abandon throws away what is unread, and notes text that may be left in the box.
	Abandon(left string)
}

// Modes are the agent's terminal's.
type Modes struct{ Paste, Canonical bool }

// View is what is known of an agent at one moment.
type View struct {
	State  lifecycle.State
	Detail string
	Screen adapters.Screen
	// LastOutput and LastKey are when the agent last wrote, and a person last typed.
	LastOutput, LastKey time.Time
	// Typed is what was typed and not entered. Recalled means that a key may have added to it.
	Typed    string
	Recalled bool
	// Acks counts the prompts that the harness has reported, and Ack is the latest.
	Acks int
	Ack  string
}
