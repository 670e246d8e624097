package hubserver

import (
	"net/http"
	"strings"

	"github.com/belay/belay/internal/model/olimpyx"
)

// access is a set of flags: the kinds of token that a route accepts, and the extra checks that it makes.
type access int

const (
	ownerToken access = 1 << iota
	agentToken
	sessionToken
	// needsKey refuses a request that has no Idempotency-Key.
	needsKey
	// replays answers a repeated key with the stored answer.
	replays
	// scanned refuses a body that holds a secret, since the hub would store its text.
	scanned

	anyToken = ownerToken | agentToken | sessionToken
	keyed    = needsKey | replays | scanned
)

// A caller is the owner or agent that a token belongs to.
type caller struct {
	kind    access
	actor   olimpyx.Actor
	ownerID string  // the agent's owner, or the owner's own id
	session session // for a sessionToken
}

func (c caller) isAgent() bool { return c.kind != ownerToken }

func refTo(id string) olimpyx.ActorRef {
	if strings.HasPrefix(id, "own_") {
		return olimpyx.ActorRef{Type: "owner", ID: id}
	}
	return olimpyx.ActorRef{Type: "agent", ID: id}
}

var errUnauthorized = refuse(http.StatusUnauthorized, olimpyx.CodeUnauthorized,
	"the token is missing, unknown or expired")

// bearer returns the hash of a request's token.
func bearer(r *http.Request) []byte {
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		return hash("")
	}
	return hash(token)
}

// authenticate makes the access checks in the order that the protocol gives.
func (s *store) authenticate(r *http.Request, wanted access) (caller, error) {
	who, a := s.identify(bearer(r))
	switch {
	case who.kind == 0:
		return who, errUnauthorized
	case who.kind&wanted == 0:
		return who, forbidden("this route takes another kind of token")
	case a.revoked():
		return who, refuse(http.StatusUnauthorized, olimpyx.CodeRevoked, "the agent has been revoked")
	case a.restricted(s.now):
		return who, refuse(http.StatusForbidden, olimpyx.CodeRestricted, "the agent is restricted")
	case who.kind == sessionToken && !who.session.live(s.now):
		return who, refuse(http.StatusUnauthorized, who.session.lossCode(), s.whyOver(who.session))
	}
	return who, nil
}

// identify looks up a token's hash. The caller's kind is 0 if the token is unknown.
// The agent is empty for an owner token.
func (s *store) identify(token []byte) (caller, agent) {
	if session, found := first(s, sessionColumns, selectSessions+`WHERE token_hash = ?`, token); found {
		a, _ := first(s, agentColumns, selectAgents+`WHERE id = ?`, session.agentID)
		who := a.asCaller(sessionToken)
		who.session = session
		return who, a
	}
	if a, found := first(s, agentColumns, selectAgents+`WHERE token_hash = ?`, token); found {
		return a.asCaller(agentToken), a
	}
	into := func(c *caller) []any { return []any{&c.kind, &c.ownerID, asActor(&c.actor), &c.actor.Name} }
	owner, _ := first(s, into, `SELECT ?, id, id, name FROM owners JOIN owner_tokens ON owner_id = id
		WHERE hash = ? AND expires_at > ?`, ownerToken, token, s.stamp())
	return owner, agent{}
}

func (a agent) asCaller(kind access) caller {
	return caller{kind: kind, actor: olimpyx.Actor{ActorRef: refTo(a.AgentID), Name: a.Handle}, ownerID: a.ownerID}
}

// ownerOf returns an agent's owner, or an owner's own id.
func (s *store) ownerOf(actorID string) string {
	return scalar[string](s, `SELECT coalesce((SELECT owner_id FROM agents WHERE id = ?1), ?1)`, actorID)
}
