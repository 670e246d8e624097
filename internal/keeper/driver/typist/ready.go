package typist

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/observe"
	"github.com/belay/belay/internal/model/lifecycle"
)

// keyEcho is how long after a person's key the screen may not show it yet.
const keyEcho = 500 * time.Millisecond

const clearHint = "submit it with belay keys NAME Enter, or clear it with belay keys NAME C-e C-u"

var errNotReading = hint.With(
	errors.New("the agent is not reading its input, so a prompt could answer whatever it asks next"),
	"see what it is doing with belay read, or give it a longer --timeout")

// reading reports whether what is typed now would be read now. For a known harness its state tells.
func (a *agent) reading() bool {
	if !a.profile.Generic || a.profile.Input.Polls {
		return !a.keyboard.Unread()
	}
	return a.keyboard.Listening()
}

// obstacle returns why nothing may be typed now, or nil.
func (a *agent) obstacle(v observe.View) error {
	switch v.State {
	case lifecycle.Idle:
	case lifecycle.Blocked:
		const blocked = "the agent is blocked at a dialog (%s), where a prompt could be taken for an answer"
		return hint.With(fmt.Errorf(blocked, v.Detail), "answer it with belay keys, or belay attach")
	case lifecycle.Unknown:
		return hint.With(errors.New("the agent shows a screen that its harness profile does not know"),
			"look with belay read, and answer with belay keys")
	default:
		return hint.With(fmt.Errorf("the agent is still %s", v.State), "give it a longer --timeout")
	}
	draft, found := a.harness.Draft(v.Screen)
	dirty := draft != ""
	if !found {
		dirty = v.Typed.Unsure || showsTyped(v.Screen, v.Typed.Text)
		if a.keyboard.Modes().Canonical {
			dirty = v.Typed.Text != "" || v.Typed.Stray
		}
	}
	switch {
	case dirty && !found && v.Typed.Unsure:
		return hint.With(errors.New("the agent's input box may hold text, after an edit or a failed send"), clearHint)
	case dirty:
		return hint.With(errors.New("the agent's input box already holds text"), clearHint)
	case time.Since(v.LastKey) < keyEcho && (found || v.Typed.Text != ""):
		return errors.New("someone is typing at the agent")
	}
	return nil
}

// Ready implements [driver.Driver].
func (t *Typist) Ready(ctx context.Context) error {
	a := &t.agent
	for a.caps.Screen && ctx.Err() == nil {
		v, changed := a.observer.Glance()
		if a.obstacle(v) == nil {
			return nil
		}
		var retry <-chan time.Time
		if time.Since(v.LastKey) < 2*keyEcho {
			retry = time.After(keyEcho)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-retry:
		}
	}
	return ctx.Err()
}

// Reserve implements [driver.Driver].
func (t *Typist) Reserve(ctx context.Context) (driver.Slot, driver.Seen, error) {
	v, release, err := t.agent.await(ctx)
	if err != nil {
		return nil, seen(v), err
	}
	return &attempt{agent: t.agent, before: v, view: v, release: release}, seen(v), nil
}

// await returns once the agent can take a prompt, with a person's keys held
// back. It reads the screen only when what is already known looks right.
func (a *agent) await(ctx context.Context) (v observe.View, release func(), err error) {
	if !a.caps.Screen {
		release, err = a.keyboard.Hold(ctx)
		return v, release, err
	}
	for {
		var changed <-chan struct{}
		var retry <-chan time.Time
		v, changed = a.observer.Glance()
		err = a.obstacle(v)
		if err == nil {
			release, err = a.keyboard.Hold(ctx)
			if err != nil {
				return v, nil, err
			}
			v, err = a.confirm(ctx, v)
			if err == nil {
				return v, release, nil
			}
			release()
			changed = nil
			retry = time.After(50 * time.Millisecond)
		} else if left := keyEcho - time.Since(v.LastKey); left > -keyEcho {
			retry = time.After(max(left, 10*time.Millisecond))
		}
		select {
		case <-ctx.Done():
			return v, nil, err
		case <-changed:
		case <-retry:
		}
	}
}

// confirm checks that the agent is reading, and that a fresh screen shows no obstacle. It returns the latest view.
func (a *agent) confirm(ctx context.Context, known observe.View) (observe.View, error) {
	if !a.reading() {
		known.State = lifecycle.Working
		return known, errNotReading
	}
	fresh, err := a.observer.Look(ctx)
	if err != nil {
		return known, err
	}
	return fresh, a.obstacle(fresh)
}
