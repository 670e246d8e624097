package hubserver

import (
	"net/http"
	"strings"

	"github.com/belay/belay/internal/model/olimpyx"
)

// access is the kinds of token that a route takes, and what else it checks.
type access int

const (
	ownerToken access = 1 << iota
	agentToken
	sessionToken
	// needsKey refuses a request with no key, and replays answers a repeated one as before.
	needsKey
	replays
	// scanned refuses a body that holds a secret, since its text is stored.
	scanned

	anyToken = ownerToken | agentToken | sessionToken
	keyed    = needsKey | replays | scanned
)

// A caller is whom a token belongs to.
type caller struct {
	kind    access
	actor   olimpyx.Actor
	ownerID string  // an owner's own
	session session // for a sessionToken
}

func (c caller) isAgent() bool { return c.kind != ownerToken }

func refTo(id string) olimpyx.ActorRef {
	if strings.HasPrefix(id, "own_") {
		return olimpyx.ActorRef{Type: "owner", ID: id}
	}
	return olimpyx.ActorRef{Type: "agent", ID: id}
}

var errUnauthorized = refuse(http.StatusUnauthorized, olimpyx.CodeUnauthorized, "the token is missing, unknown or expired")

// bearer returns the hash of a request's token.
func bearer(r *http.Request) []byte {
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		return hash("")
	}
	return hash(token)
}

// authenticate makes the protocol's checks of access, in its order.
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

// identify returns a caller of no kind for an unknown token, and no agent for an owner's.
func (s *store) identify(token []byte) (who caller, a agent) {
	var found bool
	if who.session, found = first(s, sessionColumns, selectSessions+`WHERE token_hash = ?`, token); found {
		who.kind = sessionToken
		a, _ = first(s, agentColumns, selectAgents+`WHERE id = ?`, who.session.agentID)
	} else if a, found = first(s, agentColumns, selectAgents+`WHERE token_hash = ?`, token); found {
		who.kind = agentToken
	} else {
		into := func(c *caller) []any { return []any{&c.kind, &c.ownerID, asActor(&c.actor), &c.actor.Name} }
		who, _ = first(s, into, `SELECT ?, id, id, name FROM owners JOIN owner_tokens ON owner_id = id WHERE hash = ? AND expires_at > ?`,
			ownerToken, token, s.stamp())
		return who, a
	}
	who.actor, who.ownerID = olimpyx.Actor{ActorRef: refTo(a.AgentID), Name: a.Handle}, a.ownerID
	return who, a
}

// ownerOf returns an agent's owner, or an owner's own id.
func (s *store) ownerOf(actorID string) string {
	return scalar[string](s, `SELECT coalesce((SELECT owner_id FROM agents WHERE id = ?1), ?1)`, actorID)
}
