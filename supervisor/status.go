package supervisor

import (
	"context"
	"errors"
)

// statusOf is Status for exactly one agent. To Status itself, no name means all of them.
func (c *Client) statusOf(ctx context.Context, t Target) (Status, error) {
	if t.Name == "" {
		return Status{}, errors.New(`there is no agent named ""`)
	}
	o, err := c.Status(ctx, t)
	if err != nil {
		return Status{}, err
	}
	return o.Agents[0], nil
}
