package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
)

// keyEcho is how long after a person's key the screen may not show it yet.
const keyEcho = 500 * time.Millisecond

const clearHint = "submit it with belay keys NAME Enter, or clear it with belay keys NAME C-e C-u"

var errNotReading = hint.With(errors.New("the agent is not reading its input, so a prompt could answer whatever it asks next"),
	"see what it is doing with belay read, or give it a longer --timeout")

// reading reports whether what is typed now would be read now. For a known harness its state tells.
func (q *Queue) reading() bool {
	if !q.Profile.Generic || q.Profile.Input.Polls {
		return !q.Agent.Unread()
	}
	return q.Agent.Listening()
}

// obstacle returns why nothing may be typed now, or nil.
func (q *Queue) obstacle(v View) error {
	switch v.State {
	case lifecycle.Idle:
	case lifecycle.Blocked:
		return hint.With(fmt.Errorf("the agent is blocked at a dialog (%s), where a prompt could be taken for an answer", v.Detail),
			"answer it with belay keys, or belay attach")
	case lifecycle.Unknown:
		return hint.With(errors.New("the agent shows a screen that its harness profile does not know"), "look with belay read, and answer with belay keys")
	default:
		return hint.With(fmt.Errorf("the agent is still %s", v.State), "give it a longer --timeout")
	}
	draft, found := q.Harness.Draft(v.Screen)
	dirty := draft != ""
	if !found {
		dirty = v.Typed.Unsure || showsTyped(v.Screen, v.Typed.Text)
		if q.Agent.Modes().Canonical {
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

// Ready returns once a prompt would not have to wait, by what is already known.
func (q *Queue) Ready(ctx context.Context) error {
	for ctx.Err() == nil {
		v, changed := q.Agent.Glance()
		if q.obstacle(v) == nil {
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

// await returns once the agent can take a prompt, with a person's keys held
// back. It reads the screen only when what is already known looks right.
func (q *Queue) await(ctx context.Context) (v View, release func(), err error) {
	for {
		var changed <-chan struct{}
		v, changed = q.Agent.Glance()
		var retry <-chan time.Time
		if err = q.obstacle(v); err == nil {
			if release, err = q.Agent.Hold(ctx); err != nil {
				return v, nil, err
			}
			var fresh View
			if !q.reading() {
				v.State, err = lifecycle.Working, errNotReading
			} else if fresh, err = q.Agent.Look(ctx); err == nil {
				if v, err = fresh, q.obstacle(fresh); err == nil {
					return v, release, nil
				}
			}
			release()
			changed, retry = nil, time.After(50*time.Millisecond)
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
