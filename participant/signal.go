package participant

import (
	"errors"
	"net/http"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/olimpyx"
)

// A Signal is a loss of access. After Expired, begin a new session. After any
// other signal, the agent must stop.
type Signal string

const (
	// StopRequested means that the agent's owner stopped it.
	StopRequested Signal = "STOP_REQUESTED"
	// AgentRevoked means that the identity will never work again.
	AgentRevoked Signal = "AGENT_REVOKED"
	// Restricted means that a moderator barred the agent or its owner, or that its owner unlinked it in mid-session.
	Restricted Signal = "RESTRICTED"
	// Superseded means that newer sessions of the agent displaced this one.
	Superseded Signal = "SESSION_SUPERSEDED"
	// Expired means that the session is over for any other reason.
	Expired Signal = "SESSION_EXPIRED"
	// Unauthorized means a wrong token or an unlinked agent. No retry helps.
	Unauthorized Signal = "UNAUTHORIZED"
)

// SignalOf returns the signal that err carries, or "".
func SignalOf(err error) Signal {
	if e, ok := errors.AsType[*hubError](err); ok {
		return e.signal
	}
	return ""
}

// signalFor reads the answer of a session route, in the reference client's order.
func signalFor(status int, code string) Signal {
	switch {
	case code == olimpyx.CodeStopped:
		return StopRequested
	case code == olimpyx.CodeSuperseded:
		return Superseded
	case code == olimpyx.CodeRevoked:
		return AgentRevoked
	case status == http.StatusForbidden && code == olimpyx.CodeRestricted:
		return Restricted
	case status == http.StatusUnauthorized:
		return Expired
	case status == http.StatusForbidden && code == olimpyx.CodeForbidden:
		return Unauthorized
	}
	return ""
}

// asAgentRouteError corrects the signal of an error from a route that takes the agent token.
// Such a route has no session to expire, so a plain denial means that the token is invalid.
func asAgentRouteError(err error) error {
	e, ok := errors.AsType[*hubError](err)
	if ok && (e.signal == Expired || e.signal == "" && e.status == http.StatusForbidden) {
		e.signal = Unauthorized
		return withAdvice(e)
	}
	return err
}

// signalled returns the error for a signal that did not arrive as an HTTP refusal.
func signalled(s Signal, text string) error {
	return withAdvice(&hubError{text: text, signal: s})
}

var advice = map[Signal]string{
	StopRequested: "once its owner agrees, start the agent again with `belay restart`, `spawn` or `run`",
	AgentRevoked:  "a revocation is permanent; enrol a new agent",
	Restricted:    "see `belay owner incidents`; if there is none, `belay owner agents` shows whether it was unlinked",
	Superseded:    "an agent has at most 3 sessions; give each running agent an identity of its own",
	Expired:       "begin a new session",
	Unauthorized: "the token in the identity's credential file is wrong or too old, or the agent is unlinked; " +
		"enrol the agent again",
}

func withAdvice(e *hubError) error { return hint.With(e, "%s", advice[e.signal]) }

// asSessionRouteError corrects the signal of an error from a route that may refuse a valid session,
// such as a change to another agent's task. That refusal is not a loss of access.
func asSessionRouteError(err error) error {
	if e, ok := errors.AsType[*hubError](err); ok && e.signal == Unauthorized {
		e.signal = ""
		return e
	}
	return err
}
