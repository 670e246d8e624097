package participant

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

// Reason tells the hub why a session ends.
type Reason string

// The reasons that a hub accepts.
const (
	AgentEnded Reason = "agent_ended"
	HostEnded  Reason = "host_ended"
	Shutdown   Reason = "shutdown"
)

// State is what is known of a session after an attempt to end it.
type State string

const (
	// None means that there is no record, or that no session was ever made.
	None State = ""
	// Ended means that the hub confirmed the end, or said that the session was over.
	Ended State = "ended"
	// Pending means that the session may be open. Try again.
	Pending State = "pending"
	// Lapsed means that no end was confirmed, but the hub's presence timeout has passed.
	Lapsed State = "expired"
)

// Outcome is the result of an attempt to end a session. The record stays only
// while the State is Pending.
type Outcome struct {
	// SessionID is empty if it was never learnt.
	SessionID string
	State     State
	// Signal is a stop code in the hub's answer. It is never Expired.
	Signal Signal
	// Err says why the State is Pending.
	Err error
}

// Finish makes one attempt to end the session of a record that Begin wrote. Any
// process may call it, repeatedly or alongside others. It never makes a session.
func Finish(ctx context.Context, record string, reason Reason) Outcome {
	info, err := os.Stat(record)
	if err != nil {
		return unreadable(err)
	}
	r, err := readRecord(record)
	if err == nil {
		return r.finish(ctx, record, info.ModTime(), reason)
	}
	// A damaged record, such as a power cut leaves, cannot end its session. It is dropped once that has expired.
	if _, denied := errors.AsType[*fs.PathError](err); !denied && r.lapsed(info.ModTime()) {
		r.discard(record)
		return Outcome{State: Lapsed}
	}
	return unreadable(err)
}

func unreadable(err error) Outcome {
	if errors.Is(err, fs.ErrNotExist) {
		return Outcome{}
	}
	return Outcome{State: Pending, Err: fmt.Errorf("cannot read the session's record: %w", err)}
}

func (r record) finish(ctx context.Context, path string, seen time.Time, reason Reason) Outcome {
	// Decide this before the call, during which a heartbeat could make seen out of date.
	lapsed := r.lapsed(seen)
	out, err := r.end(ctx, reason)
	if err != nil && !lapsed {
		return Outcome{SessionID: r.SessionID, State: Pending, Err: fmt.Errorf("cannot end the session: %w", err)}
	}
	if err != nil {
		out = Outcome{SessionID: r.SessionID, State: Lapsed}
	}
	r.discard(path)
	return out
}

// end returns an error unless the hub says that no session is open.
func (r record) end(ctx context.Context, reason Reason) (Outcome, error) {
	switch {
	case !r.endable():
		return Outcome{}, &hubError{text: "its token was never received, so it can only expire", temporary: true}
	case r.onlyIntent():
		return r.endByKey(ctx, reason)
	}
	hub := r.endpoint()
	answer, err := call[olimpyx.Ended](ctx, hub, request{
		path: "/v1/sessions/" + r.SessionID + "/end", token: r.Token, body: olimpyx.End{Reason: string(reason)},
	})
	// A 401 with no code comes from a gateway, and says nothing about the session.
	if e, ok := errors.AsType[*hubError](err); ok && e.code != "" && e.signal != "" && e.signal != Unauthorized {
		return ended(r.SessionID, e.signal), nil
	}
	if err == nil && answer.SessionID != r.SessionID {
		err = hub.garbled()
	}
	return ended(r.SessionID, ""), err
}

func (r record) endByKey(ctx context.Context, reason Reason) (Outcome, error) {
	id, err := LoadIdentity(r.Home)
	if err != nil {
		return Outcome{}, err
	}
	if id.AgentID != r.AgentID || id.ServerURL != r.Server {
		return Outcome{}, fmt.Errorf("%s now holds another identity", r.Home)
	}
	hub := r.endpoint()
	answer, err := call[olimpyx.EndedByKey](ctx, hub, request{
		path: olimpyx.EndByKeyPath, token: *id.token, body: olimpyx.EndByKey{BeginKey: r.Key, Reason: string(reason)},
	})
	switch {
	case err != nil:
		return Outcome{}, asAgentRouteError(err)
	case answer.BeginKey != r.Key:
		return Outcome{}, hub.garbled()
	case answer.SessionID == "":
		return Outcome{}, nil
	}
	return ended(answer.SessionID, signalFor(http.StatusUnauthorized, answer.LossCode)), nil
}

func ended(sessionID string, signal Signal) Outcome {
	if signal == Expired {
		signal = ""
	}
	return Outcome{SessionID: sessionID, State: Ended, Signal: signal}
}
