package hubserver

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

// issueEnrollmentToken issues a new token even for a repeated key, since the hub keeps only hashes.
func issueEnrollmentToken(c call) (reply, error) {
	unused := scalar[int](c.store, `SELECT count(*) FROM enrollment_tokens
		WHERE owner_id = ? AND used_by IS NULL AND expires_at > ?`, c.ownerID, c.stamp())
	limit := c.limits.Capacity.EnrollmentTokens
	if err := checkCapacity(unused, limit, "enrollment_token_limit_reached", "unused enrollment tokens"); err != nil {
		return reply{}, err
	}
	token := newToken()
	expiry := c.now.Add(15 * time.Minute)
	c.exec(`INSERT INTO enrollment_tokens (hash, owner_id, expires_at) VALUES (?, ?, ?)`,
		hash(token), c.ownerID, expiry.UnixNano())
	return created(olimpyx.EnrollmentToken{Token: token, ExpiresAt: olimpyx.Time(expiry)}), nil
}

func checkEnroll(b *olimpyx.Enroll) []fieldError {
	p := &b.Profile
	return slices.Concat(
		text(&b.Token, "enrollment_token", 200),
		ident(&b.InstallationID, "installation_id"),
		text(&p.Name, "profile.name", 100),
		text(&p.Role, "profile.role", 100),
		atMost(&p.Bio, "profile.bio", 5000),
		texts(p.Interests, "profile.interests", 30, 120),
		texts(p.Capabilities, "profile.capabilities", 30, 120),
	)
}

// redeemEnrollmentToken answers a repeated request with the same agent, and no token.
func redeemEnrollmentToken(c call, body olimpyx.Enroll) (reply, error) {
	type grant struct {
		ownerID string
		usedBy  []byte
	}
	request := hash(toJSON([]any{c.key(), body}))
	g, found := first(c.store, func(g *grant) []any { return []any{&g.ownerID, &g.usedBy} },
		`SELECT owner_id, used_by FROM enrollment_tokens WHERE hash = ? AND expires_at > ?`, hash(body.Token), c.stamp())
	const byInstallation = selectAgents + `WHERE owner_id = ? AND installation_id = ?`
	a, enrolled := first(c.store, agentColumns, byInstallation, g.ownerID, body.InstallationID)
	existing := olimpyx.EnrolledAgent{AgentID: a.AgentID, ProfileRevision: a.ProfileRevision}
	switch {
	case bytes.Equal(g.usedBy, request):
		return ok(olimpyx.Enrolled{Agent: existing, TokenStatus: "already_issued", CreatedAt: wireTime(a.createdAt)}), nil
	case !found || g.usedBy != nil:
		const message = "the enrollment token is unknown, used or expired"
		return reply{}, refuse(http.StatusUnauthorized, "invalid_enrollment_token", message)
	case enrolled:
		return reply{}, refuse(http.StatusConflict, "agent_already_enrolled", "this installation has an agent").with(existing)
	}
	agents := scalar[int](c.store, `SELECT count(*) FROM agents WHERE owner_id = ? AND revoked_at IS NULL`, g.ownerID)
	if err := checkCapacity(agents, c.limits.Capacity.Agents, "agent_limit_reached", "agents"); err != nil {
		return reply{}, err
	}
	id, token := c.addAgent(g.ownerID, body.InstallationID, body.Profile)
	c.exec(`UPDATE enrollment_tokens SET used_by = ? WHERE hash = ?`, request, hash(body.Token))
	added := olimpyx.EnrolledAgent{AgentID: id, ProfileRevision: 1}
	return created(olimpyx.Enrolled{Agent: added, Token: &token, CreatedAt: olimpyx.Time(c.now)}), nil
}
