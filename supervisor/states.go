package supervisor

import (
	"context"
	"iter"

	"github.com/belay/belay/internal/daemon/local"
	"github.com/belay/belay/internal/model/api"
)

// DefaultAudit applies to a Watch that has no Audit.
const DefaultAudit = local.DefaultAudit

// Status reports on one agent, or on all if the Target has no name.
func (c *Client) Status(ctx context.Context, t Target) (Overview, error) {
	return c.service.Status(ctx, t)
}

// Explain returns the evidence for a run's state.
func (c *Client) Explain(ctx context.Context, t Target) (Explanation, error) {
	return c.service.Explain(ctx, t)
}

// Wait returns when the condition holds, and fails if the run ends without that.
func (c *Client) Wait(ctx context.Context, until Condition) (Status, error) {
	return c.service.Wait(ctx, until)
}

// Changes yields the Overview now, and again after each change to any run, except to its screen. A slow caller
// gets only the latest, and delays nobody. If the supervisor dies, Changes continues with the next one.
// It ends with no error after a shutdown, or when ctx ends.
func (c *Client) Changes(ctx context.Context) iter.Seq2[Overview, error] {
	return c.service.Changes(ctx)
}

// Usage reports on every live run. It does not replace a supervisor that has exited.
func (c *Client) Usage(ctx context.Context) ([]Usage, error) {
	return c.service.Usage(ctx)
}

// Wake says whether someone should look at an agent. previous is the caller's last answer, or nil.
func (c *Client) Wake(ctx context.Context, t Target, w Watch, previous *WakeState) (WakeState, error) {
	return c.service.Wake(ctx, api.WakeRequest{Target: t, Watch: w, Previous: previous})
}
