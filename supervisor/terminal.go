package supervisor

import (
	"context"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
)

// DefaultSendTimeout applies to a Prompt or an Action that has no Timeout.
const DefaultSendTimeout = service.DefaultSendTimeout

// Send delivers a prompt at most once. If the prompt did not go in, the Result's Verdict says so and the error is
// nil. After an error it is unknown whether the prompt went in, and it is safe to repeat the call with the Result's
// ID. If ctx ends before anything is typed, nothing is typed.
func (c *Client) Send(ctx context.Context, p Prompt) (Result, error) {
	return c.service.Send(ctx, p)
}

// Keys presses keys, such as "y", "Enter" or "C-c", whatever the agent's state.
func (c *Client) Keys(ctx context.Context, t Target, keys ...string) error {
	return c.service.Keys(ctx, api.KeysParams{Target: t, Keys: keys})
}

// Control performs one of the actions that an agent's Spec declares.
func (c *Client) Control(ctx context.Context, a Action) (Controlled, error) {
	return c.service.Control(ctx, a)
}

// Read returns a run's screen. For a run that has ended, it returns the last screen.
func (c *Client) Read(ctx context.Context, t Target) (adapters.Screen, error) {
	return c.service.Read(ctx, t)
}

// Screens calls each with a run's screen, and with later screens up to ten times a second. It returns nil after
// the run's last screen. It adds no load on the substrate, and does not replace a supervisor that has exited.
func (c *Client) Screens(ctx context.Context, t Target, each func(adapters.Screen)) error {
	return c.service.Screens(ctx, t, each)
}

// Attach shows a run's pane on a terminal, until the run ends or Ctrl-] is pressed.
func (c *Client) Attach(ctx context.Context, t Target, terminal adapters.Terminal) error {
	return c.service.Attach(ctx, t, terminal)
}
