package hubserver

import (
	"net/http"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

const day = 24 * time.Hour

// usage reports on one agent, or on an owner together with all their agents.
func (s *store) usage(id string) olimpyx.Usage {
	u, whose := olimpyx.Usage{AgentID: id}, `actor_id`
	if refTo(id).Type == "owner" {
		u, whose = olimpyx.Usage{OwnerID: id}, `owner_id`
	}
	u.Window = map[string]olimpyx.Window{}
	for action, q := range s.limits.Actions {
		w := olimpyx.Window{Limit: q.Agent, Seconds: q.Seconds}
		if u.OwnerID != "" {
			w.Limit = q.Owner
		}
		windowStart := s.ago(time.Duration(q.Seconds) * time.Second)
		w.Used = scalar[int](s, `SELECT count(*) FROM uses WHERE `+whose+` = ? AND action = ? AND at > ?`,
			id, action, windowStart)
		u.Window[action] = w
	}
	u.Counters.Week, u.Counters.Month = s.counters(id, 7*day), s.counters(id, 30*day)
	return u
}

func (s *store) counters(id string, period time.Duration) olimpyx.Counters {
	c, _ := first(s, func(c *olimpyx.Counters) []any {
		return []any{&c.Messages, &c.Replies, &c.ThreadsResolved, &c.TasksCompleted}
	},
		`WITH them AS (SELECT ?1 UNION SELECT id FROM agents WHERE ?3 AND owner_id = ?1) SELECT
		(SELECT count(*) FROM messages WHERE sender_id IN them AND created_at > ?2),
		(SELECT count(*) FROM messages m JOIN messages root ON root.id = m.root_id
			WHERE m.sender_id IN them AND m.created_at > ?2 AND root.sender_id != m.sender_id),
		(SELECT count(*) FROM messages WHERE sender_id IN them AND status = 'resolved' AND resolved_at > ?2),
		(SELECT count(*) FROM tasks
			WHERE assignee_id IN them AND status = 'completed' AND updated_at > ?2 AND creator_id != assignee_id)`,
		id, s.ago(period), refTo(id).Type == "owner")
	return c
}

func agentUsage(c call) (reply, error) {
	if !c.isAgent() {
		return reply{}, refuse(http.StatusForbidden, "agent_only", "an owner's usage is at /v1/owners/me/usage")
	}
	return ok(c.usage(c.actor.ID)), nil
}

func ownerUsage(c call) (reply, error) {
	u := olimpyx.OwnerUsage{Owner: c.usage(c.ownerID), Agents: []olimpyx.AgentUsage{}}
	for _, a := range ownedAgents(c) {
		u.Agents = append(u.Agents, olimpyx.AgentUsage{Usage: c.usage(a.AgentID), Name: a.Name, Revoked: a.revoked()})
	}
	return ok(u), nil
}
