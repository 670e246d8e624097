package supervisor

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/crypt"
)

// Ready makes every check of the readiness gate, and starts no agent. An error
// means that the Spec itself is wrong.
func (c *Client) Ready(ctx context.Context, s Spec) ([]Check, error) {
	if c.remote() {
		return call(ctx, c, farReady, withValues(s))
	}
	r, secrets, err := resolve.Capture(s, c.dir)
	if err != nil {
		return nil, err
	}
	if settings, err := c.dir.Keyring().Settings(); err == nil {
		if _, err := crypt.Given(settings); err != nil {
			return nil, err
		}
	}
	checks, err := call(ctx, c, api.Ready, api.SpawnParams{Recipe: r.Resolved, Secrets: secrets})
	if err != nil {
		return nil, err
	}
	executable, err := c.dir.Current()
	if r.Identity != "" && s.LentHub == "" {
		checks = append(checks, preflight.Hub(ctx, r.Identity))
	}
	return slices.Insert(checks, min(2, len(checks)), preflight.Sandbox(ctx, r.Resolved, executable)), err
}
