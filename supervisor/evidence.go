package supervisor

import (
	"context"

	"github.com/belay/belay/internal/daemon/retention"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
)

// Events calls each for the events of every generation, oldest first, and returns the first error of each.
// The events are read from the traces, so none is lost or repeated, however slow each is and whatever
// happens to the supervisor.
func (c *Client) Events(ctx context.Context, q EventQuery, each func(Event) error) error {
	return c.service.Events(ctx, q, each)
}

// Evidence returns runs by name and then by generation. Each is checked against its own signatures.
// To find out whose key made those, use belay verify.
func (c *Client) Evidence(ctx context.Context, q RunQuery) ([]Evidence, error) {
	return c.service.Evidence(ctx, q)
}

// Inspect reads any generation of an agent. Each Excerpt has at most limit records, or all if limit is zero.
func (c *Client) Inspect(ctx context.Context, name string, generation, limit int) (Inspection, error) {
	return c.service.Inspect(ctx, api.InspectRequest{Target: Target{Name: name, Generation: generation}, Limit: limit})
}

// Refusals returns the latest refusal of each connection that an agent's runs were refused, and that its
// current policy would still refuse.
func (c *Client) Refusals(ctx context.Context, t Target) ([]Refusal, error) {
	return c.service.Refusals(ctx, t)
}

// Prune applies limits once, as the supervisor does with the saved limits every hour. It returns an entry for
// each agent that was past a limit.
func (c *Client) Prune(ctx context.Context, limits Retention, dryRun bool) ([]Pruned, error) {
	return c.service.Prune(ctx, retention.Request{Limits: limits, DryRun: dryRun})
}

// An Export is a folder that runs can be written to.
type Export struct{ folder service.Export }

// NewExport makes dir, or removes an earlier export from it. Call it before starting the agents, so that an
// unusable folder or key is found in time.
func (c *Client) NewExport(dir string) (*Export, error) {
	folder, err := c.service.NewExport(dir)
	if err != nil {
		return nil, err
	}
	return &Export{folder: folder}, nil
}

// Write puts each run's receipts, trace, recording and artifacts in the folder, with a JUnit file, a report and
// a signed manifest. An agent with no Outcome passes if its last run exited with 0 or was stopped.
func (e *Export) Write(ctx context.Context, q RunQuery, outcomes ...Outcome) error {
	return e.folder.Write(ctx, q, outcomes)
}
