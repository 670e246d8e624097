package supervisor

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
)

// Survey is Status for a caller that may go on to start agents. If it has to start a supervisor, that
// supervisor stays only for as long as the agents need it.
func (c *Client) Survey(ctx context.Context) (Overview, error) {
	return c.service.Survey(ctx)
}

// Plan says what Apply would do for a Spec from a team file, and changes nothing. now is what Survey returned.
// An error means that the agent could not start.
func (c *Client) Plan(ctx context.Context, s Spec, now Overview) (Plan, error) {
	return c.service.Plan(ctx, api.PlanRequest{Spec: spec.Request(s), Now: now})
}

// Apply carries out a Plan, and returns the agent as Spawn does. It refuses extra access that the Spec does not
// accept, and files that have changed since the Plan was made. A tied agent, with its restarts, cannot outlive
// the calling process.
func (c *Client) Apply(ctx context.Context, s Spec, p Plan, tied bool) (Status, error) {
	return c.service.Apply(ctx, api.ApplyRequest{Spec: spec.Request(s), Plan: p, Tied: tied})
}

// AddWorktree makes the worktree that a Spec asks for, unless it exists. Call it for a whole team before
// any Apply, so that each sandbox guards the git files of every worktree.
func (c *Client) AddWorktree(ctx context.Context, s Spec) error {
	return c.service.AddWorktree(ctx, spec.Request(s))
}

// RemoveWorktree removes the worktree of an ended agent, unless it is in use or holds uncommitted work.
// path is empty if the agent has no worktree. kept, if not empty, says why the worktree was not removed.
func (c *Client) RemoveWorktree(ctx context.Context, t Target) (path, kept string, err error) {
	removal, err := c.service.RemoveWorktree(ctx, t)
	return removal.Path, removal.Kept, err
}

// Lock performs one operation of belay lock as the operator.
func (c *Client) Lock(ctx context.Context, r LockRequest) (LockAnswer, error) {
	return c.service.Lock(ctx, r)
}

// Memory performs one operation of belay memory as the operator. If the connection is lost, it does not
// repeat an operation that writes.
func (c *Client) Memory(ctx context.Context, op string, params json.RawMessage) (json.RawMessage, error) {
	return c.service.Memory(ctx, api.MemoryRequest{Op: op, Params: params})
}
