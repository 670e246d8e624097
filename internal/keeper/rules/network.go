package rules

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// Network returns what the agent may reach now.
func (r *Rules) Network() policies.Network {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.networkUnder(r.policy)
}

// networkUnder returns what a policy lets the agent reach. A budget for models
// takes out the rules for a model on loopback, which can bypass the door.
func (r *Rules) networkUnder(p policies.Policy) policies.Network {
	network := r.recipe.Network(p)
	network.Allow = slices.Concat(network.Allow, r.allowed)
	if spec.ModelBudget(p.Budget) != "" {
		network.Allow = slices.DeleteFunc(network.Allow, func(rule policies.Rule) bool {
			opened := policies.Network{Allow: []policies.Rule{rule}}.Loopback()
			return slices.ContainsFunc(opened, r.isModel)
		})
	}
	return network
}

func (r *Rules) isModel(addr netip.AddrPort) bool {
	return r.modelHosts.Has(addr.Addr().String(), addr.Port())
}

// ClosedByBudget says why a target is closed whatever the allow-list has, or returns "".
// Under a budget for models, the gateway is the only way to a model.
func (r *Rules) ClosedByBudget(host string, port uint16) string {
	p, _ := r.Current()
	unit := spec.ModelBudget(p.Budget)
	if unit == "" || !r.modelHosts.Has(host, port) {
		return ""
	}
	return "the agent has a budget of " + unit + ", " +
		"and a model call that does not use its API key and base URL cannot be counted"
}

// CheckCountable returns an error if there is a budget for models, and the
// sandbox leaves the agent a way to a model that the keeper cannot close.
func (r *Rules) CheckCountable() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	unit := spec.ModelBudget(r.policy.Budget)
	if unit == "" {
		return nil
	}
	refusal := "cannot hold the agent to a budget of " + unit + ": "
	if !r.sandbox.FiltersPorts {
		err := errors.New(refusal + "its sandbox does not filter the network, so it could call a model directly")
		return hint.With(err, "use level full, or level landlock on Linux 6.7 or later; or run it with no such budget")
	}
	// This can happen only if the budget was added during the run.
	open := r.sandbox.Loopback
	if i := slices.IndexFunc(open, r.isModel); i >= 0 && r.sandbox.Level == policies.Landlock {
		return fmt.Errorf("%sit can reach the model at %s directly until it is restarted", refusal, open[i])
	}
	return nil
}

// changesAtRestart lists the changes to the network that need a new sandbox.
// Opening a loopback port does, without SetLoopback. At level landlock, so does closing one.
func (s Sandbox) changesAtRestart(n policies.Network) (changes []policies.Change) {
	if s.Level < policies.Landlock {
		return nil
	}
	if s.SetLoopback == nil {
		for _, addr := range without(n.Loopback(), s.Loopback) {
			changes = append(changes, policies.Change{Key: "network.allow", To: addr.String()})
		}
	}
	if s.Level == policies.Landlock {
		for _, addr := range without(s.Loopback, n.Loopback()) {
			changes = append(changes, policies.Change{Key: "network.allow", From: addr.String()})
		}
		if s.OpenNetwork && !n.Open {
			changes = append(changes, policies.Change{Key: "network.open", From: "true", To: "false"})
		}
	}
	return changes
}

func without(all, unwanted []netip.AddrPort) []netip.AddrPort {
	return slices.DeleteFunc(slices.Clone(all), func(a netip.AddrPort) bool { return slices.Contains(unwanted, a) })
}
