package owner

import (
	"fmt"
	"testing"

	"github.com/belay/belay/internal/model/olimpyx"
)

func TestAgentsPastTheOldestHundredAreListedAndFound(t *testing.T) {
	t.Parallel()
	s := newServer(t, "B")
	c := s.client(t)
	enrol := func(name string) string {
		var config olimpyx.Config
		persona := olimpyx.Persona{Name: name, Role: "reviewer", Interests: []string{}, Capabilities: []string{}}
		_, err := c.register(t.Context(), persona, &config)
		check(t, err)
		return config.AgentID
	}
	for i := range 101 {
		_, err := c.Revoke(t.Context(), enrol(fmt.Sprint("ci-", i)))
		check(t, err)
	}
	gone := enrol("dev")
	_, err := c.Revoke(t.Context(), gone)
	check(t, err)
	id := enrol("dev")

	agents, err := c.Agents(t.Context())
	check(t, err)
	if len(agents) != 103 {
		t.Fatalf("%d agents are listed", len(agents))
	}
	newest := agents[102]
	if newest.AgentID != id || newest.Role != "reviewer" || newest.Revoked || !agents[101].Revoked {
		t.Errorf("the last two are %+v", agents[101:])
	}
	if stopped, err := c.Stop(t.Context(), "dev", ""); err != nil || stopped.AgentID != id {
		t.Errorf("stopped %+v, %v", stopped, err)
	}
	_, err = c.Enrol(t.Context(), "dev", "", olimpyx.Persona{})
	says(t, err, "you have an agent named dev")
}

func TestRefusedEnrolmentsDoNotBarTheNext(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, _ *server, c *Client) {
		for i := range 10 {
			_, err := c.Enrol(t.Context(), fmt.Sprint("dev-", i), "", olimpyx.Persona{})
			check(t, err)
		}
		for range 6 {
			_, err := c.Enrol(t.Context(), "extra", "", olimpyx.Persona{})
			says(t, err, "allows an owner 10 agents")
		}
		_, err := c.Revoke(t.Context(), "dev-0")
		check(t, err)
		_, err = c.Enrol(t.Context(), "extra", "", olimpyx.Persona{})
		check(t, err)
	})
}

func TestARefusalNamesTheLimitThatWasMet(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, _ *server, c *Client) {
		ctx := t.Context()
		_, err := c.Enrol(ctx, "dev", "", olimpyx.Persona{})
		check(t, err)
		for i := range 11 {
			_, err = c.CreateRoom(ctx, olimpyx.NewRoom{Title: fmt.Sprint("room ", i)}, "")
		}
		says(t, err, "the quota room_create is 10 in 24 h for each owner; try again in")
		for range 21 {
			_, err = c.Assign(ctx, "room 0", olimpyx.NewTask{Assignee: "dev", Title: "audit", Description: "Do it."}, "")
		}
		says(t, err, "until the agent finishes a task")
	})
}
