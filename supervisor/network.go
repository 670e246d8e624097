package supervisor

import (
	"context"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/policies"
)

// An Allowance is a rule that [Client.Allow] has given, and the file that it was added to, if any.
type Allowance = api.Allowance

// Allow lets an agent reach a host at once, and after its restarts. With always, it also adds the rule to the agent's
// policy file, or to the user's default policy if the agent has none.
func (c *Client) Allow(ctx context.Context, t Target, rule policies.Rule, always bool) (Allowance, error) {
	return c.service.Allow(ctx, api.AllowRequest{Target: t, Rule: rule, Always: always})
}

// Decline refuses the connections that wait for a rule, as the Status's Asking lists them.
// The run does not ask for that rule again.
func (c *Client) Decline(ctx context.Context, t Target, rule policies.Rule) (Status, error) {
	return c.service.Decline(ctx, api.AllowParams{Target: t, Rule: rule})
}

// Attend says that a person is there to Allow or Decline, until ctx ends or the supervisor is lost.
// Only then does a refused connection wait under network.ask.
func (c *Client) Attend(ctx context.Context) error { return c.service.Attend(ctx) }
