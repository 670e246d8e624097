package delivery

import (
	"context"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/term/escape"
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
	// Stranded says that a prompt, or a part of one, may be left in the box.
	Stranded()
	// Output returns the end of what the agent has written since a view's Written.
	Output(since int64) string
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
	// Listening reports whether the agent has read all its input and waits for more, and
	// all that it wrote before is known. One that cannot be looked into is taken to wait.
	Listening() bool
	// Withdraw takes back the start of what is unread. The agent has had none of that.
	Withdraw() string
	// Discard throws away all that is unread.
	Discard()
}

// Modes are the agent's terminal's. A pipe is neither Canonical nor Raw.
type Modes struct{ Paste, Canonical, Raw bool }

// View is what is known of an agent at one moment.
type View struct {
	State  lifecycle.State
	Detail string
	// DialogComing means that the harness has told of a dialog, which is not yet on the screen.
	DialogComing bool
	Screen       adapters.Screen
	// LastOutput and LastKey are when the agent last wrote, and a person last typed.
	LastOutput, LastKey time.Time
	// Written counts the bytes of output.
	Written int64
	// Typed is what was typed and not entered.
	Typed escape.Draft
	// Acks counts the prompts that the harness has reported, and Ack is the latest.
	Acks int
	Ack  string
}
