package keeper

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/policies"
)

// closedByBudget says why a target is closed whatever the allow-list has, or returns "".
// Under a budget of tokens, the gateway is the only way to a model.
func (r *rules) closedByBudget(host string, port uint16) string {
	p, _ := r.current()
	if p.Budget.Tokens == 0 || !r.modelHosts.Has(host, port) {
		return ""
	}
	return "the agent has a budget of tokens, " +
		"and a model call that does not use its API key and base URL cannot be counted"
}

// networkUnder returns what a policy lets the agent reach. A budget of tokens
// takes out the rules for a model on loopback, which can bypass the door.
func (r *rules) networkUnder(p policies.Policy) policies.Network {
	network := r.recipe.Network(p)
	if p.Budget.Tokens > 0 {
		network.Allow = slices.DeleteFunc(network.Allow, func(rule policies.Rule) bool {
			opened := policies.Network{Allow: []policies.Rule{rule}}.Loopback()
			return slices.ContainsFunc(opened, r.isModel)
		})
	}
	return network
}

func (r *rules) isModel(addr netip.AddrPort) bool {
	return r.modelHosts.Has(addr.Addr().String(), addr.Port())
}

// checkCountable returns an error if there is a budget of tokens, and the
// sandbox leaves the agent a way to a model that the keeper cannot close.
func (k *keeper) checkCountable() error {
	r := k.rules
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.policy.Budget.Tokens == 0 {
		return nil
	}
	const refusal = "cannot hold the agent to a budget of tokens: "
	if !slices.Contains(k.box.Report.Enforced, "ports") {
		err := errors.New(refusal + "its sandbox does not filter the network, so it could call a model directly")
		return hint.With(err, "use level full, or level landlock on Linux 6.7 or later; or take tokens out of [budget]")
	}
	// Only a budget that was added during the run can meet this.
	if i := slices.IndexFunc(r.spec.Loopback, r.isModel); i >= 0 && r.level == policies.Landlock {
		return fmt.Errorf(refusal+"it can reach the model at %s directly until it is restarted", r.spec.Loopback[i])
	}
	return nil
}
