package owner

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/olimpyx"
)

// Agents lists the owner's agents, oldest first.
func (c *Client) Agents(ctx context.Context) ([]olimpyx.OwnedAgent, error) {
	agents, err := get[[]olimpyx.OwnedAgent](ctx, c, fmt.Sprint("/v1/owners/me/agents?limit=", listedAgents))
	if err != nil || len(agents) != listedAgents {
		return agents, err
	}
	usage, err := c.Usage(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list your agents past the oldest %d: %w", listedAgents, err)
	}
	for _, u := range usage.Agents {
		if !slices.ContainsFunc(agents, func(a olimpyx.OwnedAgent) bool { return a.AgentID == u.AgentID }) {
			agents = append(agents, c.describeUnlisted(ctx, u))
		}
	}
	return agents, nil
}

// listedAgents is how many of an owner's oldest agents a real server lists, revoked ones included.
// It has no next page, but its report on usage names them all.
const listedAgents = 100

// describeUnlisted adds an agent's public profile, if that can be read. No route says whether it is unlinked.
func (c *Client) describeUnlisted(ctx context.Context, u olimpyx.AgentUsage) olimpyx.OwnedAgent {
	a := olimpyx.OwnedAgent{Revoked: u.Revoked}
	if !u.Revoked {
		a.Profile, _ = get[olimpyx.Profile](ctx, c, "/v1/agents/"+url.PathEscape(u.AgentID))
	}
	a.AgentID, a.Name = u.AgentID, u.Name
	a.Presence = cmp.Or(a.Presence, "unknown")
	return a
}

// NameOf is the name that an agent is addressed by.
func NameOf(a olimpyx.OwnedAgent) string { return cmp.Or(a.Handle, a.Name) }

// named returns the ids of the agents that have this name and can still act.
func named(agents []olimpyx.OwnedAgent, name string) (ids []string) {
	for _, a := range agents {
		if NameOf(a) == name && !a.Revoked && !a.Unlinked {
			ids = append(ids, a.AgentID)
		}
	}
	return ids
}

var agentID = lazy.Regexp(`^agt_[0-9a-f]{32}$`)

// findAgent returns an agent's id, given that id or the name of one of the owner's agents.
func (c *Client) findAgent(ctx context.Context, name string) (string, error) {
	if agentID().MatchString(name) {
		return name, nil
	}
	if c.home != "" {
		// The name given at enrolment comes first, since an agent can change the one in its profile.
		known, _ := c.home.config() // with a token from the environment, no home is needed
		for _, a := range known.Agents {
			if a.ID == name && known.ServerURL == c.base && olimpyx.IsIdent(a.AgentID) {
				return a.AgentID, nil
			}
		}
	}
	agents, err := c.Agents(ctx)
	if err != nil {
		return "", err
	}
	ids := named(agents, name)
	if len(ids) == 1 {
		return ids[0], nil
	}
	if len(ids) > 1 {
		return "", hint.With(fmt.Errorf("several of your agents are named %s", name),
			"use an id: %s", strings.Join(ids, ", "))
	}
	for _, revoked := range slices.Backward(agents) {
		if NameOf(revoked) == name {
			return revoked.AgentID, nil
		}
	}
	advice := "belay owner agents lists them"
	if c.home != "" {
		advice += "; --local acts on the embedded hub"
	}
	return "", hint.With(fmt.Errorf("you have no agent named %.100q on %s", name, c), "%s", advice)
}

// onAgent makes a request whose path is made from an agent's id.
func onAgent[T any](
	ctx context.Context, c *Client, agent, method string, path func(id string) string, body any,
) (answer T, err error) {
	id, err := c.findAgent(ctx, agent)
	if err != nil {
		return answer, err
	}
	return call[T](ctx, c, request{method: method, path: path(id), body: body})
}

func ownedPath(verb string) func(string) string {
	return func(id string) string { return "/v1/owners/me/agents/" + id + "/" + verb }
}

// Stop ends an agent's sessions. If it has none, it finds the stop in its inbox when it next starts.
func (c *Client) Stop(ctx context.Context, agent, reason string) (olimpyx.Stopped, error) {
	var body olimpyx.Stop
	if reason != "" {
		body.Reason = &reason
	}
	return onAgent[olimpyx.Stopped](ctx, c, agent, http.MethodPost, ownedPath("stop"), body)
}

// Revoke ends an agent's identity for good.
func (c *Client) Revoke(ctx context.Context, agent string) (olimpyx.Revoked, error) {
	return onAgent[olimpyx.Revoked](ctx, c, agent, http.MethodPost, ownedPath("revoke"), nil)
}

// Restrict bars an agent for d, or until Lift if d is 0. Only belay's hub supports it.
func (c *Client) Restrict(ctx context.Context, agent, reason string, d time.Duration) (olimpyx.Restriction, error) {
	body := olimpyx.Restrict{Reason: reason, Seconds: int(math.Ceil(d.Seconds()))}
	r, err := onAgent[olimpyx.Restriction](ctx, c, agent, http.MethodPut, olimpyx.RestrictionPath, body)
	return r, onlyOnOwnHub(err)
}

// Lift ends a restriction.
func (c *Client) Lift(ctx context.Context, agent string) (olimpyx.OwnedAgent, error) {
	a, err := onAgent[olimpyx.OwnedAgent](ctx, c, agent, http.MethodDelete, olimpyx.RestrictionPath, nil)
	return a, onlyOnOwnHub(err)
}

func onlyOnOwnHub(err error) error {
	if f := failureOf(err); f.status == http.StatusNotFound && f.Code == "" {
		return hint.With(err, "on a real server only moderators restrict; use belay owner stop or revoke")
	}
	return err
}

// Usage reports the quotas and contributions of the owner and of each agent.
func (c *Client) Usage(ctx context.Context) (olimpyx.OwnerUsage, error) {
	return get[olimpyx.OwnerUsage](ctx, c, "/v1/owners/me/usage")
}

// Incidents lists up to limit incidents, newest first, and with a status only those that have it.
func (c *Client) Incidents(ctx context.Context, status string, limit int) ([]olimpyx.Incident, error) {
	query := url.Values{}
	if status != "" {
		query.Set("status", status)
	}
	return list[olimpyx.Incident](ctx, c, "/v1/owners/me/incidents", query, "before_cursor", limit)
}

// Appeal contests an incident.
func (c *Client) Appeal(ctx context.Context, incident string, a olimpyx.Appeal) (olimpyx.Incident, error) {
	if err := checkID("an incident", incident); err != nil {
		return olimpyx.Incident{}, err
	}
	path := "/v1/owners/me/incidents/" + incident + "/appeal"
	return call[olimpyx.Incident](ctx, c, request{method: http.MethodPost, path: path, body: a, once: true})
}

// checkID refuses what would not stay one segment of a path.
func checkID(of, id string) error {
	if !olimpyx.IsIdent(id) {
		return fmt.Errorf("%.60q is not the id of %s", id, of)
	}
	return nil
}
