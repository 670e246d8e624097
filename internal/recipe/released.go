package recipe

import (
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/trust"
	"github.com/belay/belay/policies"
)

// Other programs reach a Recipe through supervisor.Inspection, so its released methods keep their names and signatures.

// Sandbox describes the agent's sandbox, but for the run's own files and terminal.
func (r Recipe) Sandbox(network policies.Network) sandbox.Spec {
	return r.Grants.Sandbox(r.Name, network)
}

// Grant is Digest.
func (r Recipe) Grant() string { return r.Digest() }

// SharesFile reports whether two recipes come from one policy, team or recipe file.
func (r Recipe) SharesFile(last Recipe) bool {
	return same(r.Sources.Policy, last.Sources.Policy) ||
		same(r.Origin.Team, last.Origin.Team) ||
		same(r.Origin.Recipe, last.Origin.Recipe)
}

// Wider lists what r allows and the last run, which ended with the policy inForce, did not.
// Unless both come from one team or recipe file, it compares only the policies.
func (r Recipe) Wider(last Recipe, inForce policies.Policy) []policies.Change {
	if !same(r.Origin.Team, last.Origin.Team) && !same(r.Origin.Recipe, last.Origin.Recipe) {
		return inForce.Wider(r.Policy)
	}
	last.Policy = inForce
	return r.Grants.Wider(last.Grants)
}

// CheckWider refuses a recipe that shares a file with the last run and is Wider, unless that is accepted.
func (r Recipe) CheckWider(last Recipe, inForce policies.Policy, accept Acceptance) error {
	wider := r.Wider(last, inForce)
	if r.SharesFile(last) && !accept.Covers(wider) {
		return ErrWider(r.Name, wider)
	}
	return nil
}

// Review is Reread, with the ledger of the default state directory.
func (r Recipe) Review(inForce policies.Policy, accept Acceptance) (run.Ruled, error) {
	return r.Reread(trust.Default(), inForce, accept)
}

// Read returns the policy that the files now ask for. It uses the ledger of the default state directory.
func (s Sources) Read() (policies.Policy, error) { return s.read(trust.Default()) }
