// Package typist gives an agent prompts by typing them, and proves from the screen that they went in. It is the
// part of a driver that the pty and pipe drivers share. It works on a [Keyboard], and does no I/O of its own.
//
// With a screen, it types only when the agent is idle with an empty input box, never pastes twice, and repeats Enter
// only while the screen shows the text still in the box. It leaves nothing typed ahead, which would answer a later
// dialog. With no screen, it types at once and proves nothing.
package typist

import (
	"context"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/driver/stdio"
	"github.com/belay/belay/internal/keeper/observe"
	"github.com/belay/belay/internal/model/keys"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/profile"
)

// keyGap keeps a harness from taking keys for a paste, or Escape for Alt.
const keyGap = 40 * time.Millisecond

// Modes are the settings of the agent's terminal. A pipe is neither Canonical nor Raw.
type Modes struct{ Paste, Canonical, Raw bool }

// Keyboard is the agent's input.
type Keyboard interface {
	// Type writes the text whole, or fails.
	Type(ctx context.Context, text string) error
	// Hold keeps a person's keys back until release is called.
	Hold(ctx context.Context) (release func(), err error)
	Modes() Modes
	// Escape returns the bytes of the Escape key, in the form that the agent has asked for.
	Escape() string
	// Unread reports whether the agent has yet to read something typed.
	Unread() bool
	// Listening reports whether the agent has read all its input and waits for more, and the observer
	// has all that it wrote before. An agent whose processes cannot be inspected is taken to wait.
	Listening() bool
	// OnlyListening reports whether the agent can do nothing until input comes.
	OnlyListening() bool
	// Withdraw takes back the start of what is unread. The agent has had none of that.
	Withdraw() string
	// Discard throws away all that is unread.
	Discard()
}

// Config is what a Typist works with.
type Config struct {
	Capabilities driver.Capabilities
	Profile      profile.Profile
	Harness      *harness.Harness
	Observer     *observe.Observer
}

// A Typist has all the methods of [driver.Driver] but Attach.
type Typist struct{ agent agent }

// agent is what is needed to type at one agent.
type agent struct {
	caps     driver.Capabilities
	profile  profile.Profile
	harness  *harness.Harness
	observer *observe.Observer
	keyboard Keyboard
}

// New returns a Typist that has no keyboard yet.
func New(c Config) *Typist {
	return &Typist{agent{caps: c.Capabilities, profile: c.Profile, harness: c.Harness, observer: c.Observer}}
}

// SetKeyboard is called once, before any method but Capabilities.
func (t *Typist) SetKeyboard(k Keyboard) { t.agent.keyboard = k }

// Capabilities implements [driver.Driver].
func (t *Typist) Capabilities() driver.Capabilities { return t.agent.caps }

// Press implements [driver.Driver].
func (t *Typist) Press(ctx context.Context, names []string) error {
	release, err := t.agent.keyboard.Hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	return t.agent.press(ctx, names)
}

// press types named keys one by one. The caller holds a person's keys back.
func (a *agent) press(ctx context.Context, names []string) error {
	_, application := a.observer.Modes()
	var encoded []string
	for _, name := range names {
		key, err := keys.Encode(name, application)
		if err != nil {
			return err
		}
		encoded = append(encoded, key)
	}
	for i, key := range encoded {
		if i > 0 {
			wait.Sleep(ctx, keyGap)
		}
		sent := key
		if key == "\x1b" {
			sent = a.keyboard.Escape()
		}
		if err := a.keyboard.Type(ctx, sent); err != nil {
			return stdio.ErrBusy
		}
		a.observer.Typed([]byte(key))
	}
	return nil
}

// Quit implements [driver.Driver]. It types the quit command into an empty input box, and into nothing else.
func (t *Typist) Quit(ctx context.Context, was lifecycle.State) bool {
	a := &t.agent
	input := a.profile.Input
	if !a.caps.Screen || input.Quit == "" {
		return false
	}
	release, err := a.keyboard.Hold(ctx)
	if err != nil {
		return false
	}
	defer release()
	if was == lifecycle.Working {
		_ = a.press(ctx, input.Interrupt)
	}
	command, err := Encode(input.Quit, a.keyboard.Modes())
	if err != nil || was != lifecycle.Idle || !a.boxHolds(ctx, "") {
		return false
	}
	if err := a.keyboard.Type(ctx, command); err != nil {
		return false
	}
	pause := time.Duration(input.EnterGapMS) * time.Millisecond
	for wait.Sleep(ctx, pause) {
		if a.boxHolds(ctx, input.Quit) {
			return a.keyboard.Type(ctx, "\r") == nil
		}
		pause = screenLag
	}
	return false
}

// boxHolds reports whether the screen now shows an input box with exactly this text.
func (a *agent) boxHolds(ctx context.Context, want string) bool {
	v, err := a.observer.Look(ctx)
	draft, found := a.harness.Draft(v.Screen)
	return err == nil && found && draft == want
}

// inputWait looks at how the agent waits for input. A program that polls never shows that it waits.
func (a *agent) inputWait() observe.InputWait {
	switch {
	case a.profile.Input.Polls:
		return observe.AlsoReading
	case !a.keyboard.Listening():
		return observe.NotReading
	case a.keyboard.OnlyListening():
		return observe.OnlyReading
	}
	return observe.AlsoReading
}

func seen(v observe.View) driver.Seen { return driver.Seen{State: v.State, Screen: v.Screen} }
