package supervisor

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
)

// Ready makes every pre-launch check, and starts no agent. An error means that the Spec itself is wrong.
func (c *Client) Ready(ctx context.Context, s Spec) ([]Check, error) {
	return c.service.Ready(ctx, spec.Request(s))
}

// Spawn starts an agent in the background, from the caller's directory and environment. It returns when the agent
// has booted or, with noWait, when its program has started. If the run ends first, the Status says so and the
// error is nil.
func (c *Client) Spawn(ctx context.Context, s Spec, noWait bool) (Status, error) {
	return c.service.Spawn(ctx, api.SpawnRequest{Request: rand.Text(), Spec: spec.Request(s), NoWait: noWait})
}

// Run starts an agent that cannot outlive the calling process, and returns when it has ended, after any restarts.
// A Spec with no name gets a random one. When ctx ends, the run is stopped with the default grace, and the
// context's cause becomes its Error.
func (c *Client) Run(ctx context.Context, s Spec, f Foreground) (Status, error) {
	return c.service.Run(ctx, spec.Request(s), f)
}

// Restart stops a run as Stop does, and starts the next from its saved launch settings as Spawn does.
// The next run gets whatever has become tighter in the policy's files.
func (c *Client) Restart(ctx context.Context, t Target, how Restarting) (Status, error) {
	return c.service.Restart(ctx, api.RestartRequest{Request: rand.Text(), Target: t, How: how})
}

// Review applies the current policy files to a run, as also happens by itself a moment after an edit.
// Changes that grant more access need accept. The Status's Policy lists what has not been applied.
func (c *Client) Review(ctx context.Context, t Target, accept Acceptance) (Status, error) {
	return c.service.Review(ctx, api.ReviewParams{Target: t, Accept: accept})
}

// Stop asks a run to end, kills it after the grace, and returns when all of its processes are gone.
// No restart follows. Stopping a run that has ended is not an error.
func (c *Client) Stop(ctx context.Context, t Target, grace time.Duration) (Status, error) {
	return c.service.Stop(ctx, api.StopParams{Target: t, Grace: grace})
}

// Abort is Stop for a run that a failure cuts short. The run's receipt lists why as a problem.
func (c *Client) Abort(ctx context.Context, t Target, grace time.Duration, why string) (Status, error) {
	return c.service.Stop(ctx, api.StopParams{Target: t, Grace: grace, Why: why})
}

// Remove forgets an agent that has ended: its runs, home, identity and variables.
func (c *Client) Remove(ctx context.Context, t Target) error {
	return c.service.Remove(ctx, t)
}
