package supervisor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
)

// Review brings a run's policy up to its files, as happens by itself a moment
// after an edit, and with an acceptance to what is wider too. The Status's Policy says what is left.
func (c *Client) Review(ctx context.Context, t Target, accept Acceptance) (Status, error) {
	return call(ctx, c, api.Review, api.ReviewParams{Target: t, Accept: accept})
}

// Refusals returns the last refusal of each connection that an agent's runs
// were refused, and that the policy in force would still refuse.
func (c *Client) Refusals(ctx context.Context, t Target) ([]Refusal, error) {
	if c.remote() {
		return call(ctx, c, farRefusals, t)
	}
	st, err := c.statusOf(ctx, t)
	if err != nil {
		return nil, err
	}
	r, err := c.inForce(Target{Name: st.Name, Generation: st.Generation})
	if err != nil {
		return nil, err
	}
	all, network := []Refusal{}, r.Network(r.Policy)
	err = runlog.History(c.dir.Agent(st.Name), st.Generation, func(e run.Event) {
		refused, ok := e.(*run.Refused)
		if !ok {
			return
		}
		host, portText, _ := net.SplitHostPort(refused.Rule)
		if port, err := strconv.ParseUint(portText, 10, 16); err == nil && !network.Allows(host, uint16(port)) {
			all = append(slices.DeleteFunc(all, func(r Refusal) bool { return r.Rule == refused.Rule }), *refused)
		}
	})
	return all, err
}

// inForce returns a run's recipe with the policy that it has come to.
func (c *Client) inForce(t Target) (spec.Resolved, error) {
	dir := c.dir.Agent(t.Name).Run(t.Generation)
	r, err := runlog.LoadRecipe(dir)
	f, damage := runlog.Read(dir)
	r.Policy = f.PolicyOr(r.Policy)
	return r, errors.Join(err, damage)
}

// rebuild makes the next run's recipe here, where the operator's home and variables are.
func (c *Client) rebuild(t Target, accept Acceptance) (*spec.Resolved, *spec.Secrets, error) {
	r, err := c.inForce(t)
	if err != nil {
		return nil, nil, err
	}
	accept = cmp.Or(accept, resolve.OperatorsEdit(r, c.dir, r.Policy))
	e, err := resolve.Reread(r, trust.Of(c.dir), r.Policy, accept)
	if err != nil {
		return nil, nil, err
	}
	secrets, err := runlog.LoadSecrets(c.dir.Agent(t.Name))
	if err != nil {
		return nil, nil, err
	}
	// What was accepted while it ran has waited for this restart.
	accepted := accept != ""
	err = runlog.History(c.dir.Agent(t.Name), t.Generation, func(e run.Event) {
		if ruled, ok := e.(*run.Ruled); ok && ruled.Accepted && len(ruled.AtRestart) > 0 {
			accepted = accepted || len(spec.SandboxDiff(ruled.Policy.Sandbox, r.Policy.Sandbox)) == 0
		}
	})
	if err == nil {
		r, secrets, err = resolve.Rebuild(r, e.Policy, secrets, c.dir, accepted)
	}
	if err == nil && e.Accepted {
		err = resolve.RememberPolicy(r, c.dir, e.Policy)
	}
	return &r, &secrets, err
}
