package run

import (
	"time"

	"github.com/belay/belay/policies"
)

// Edits says how a run's current policy differs from its policy files.
type Edits struct {
	// Error says why the files cannot be used. The last good policy then stays in force.
	Error string `json:"error,omitempty"`
	// Wider lists the access that the files add and that no operator has accepted. ID identifies that list.
	Wider []policies.Change `json:"wider,omitempty"`
	ID    string            `json:"id,omitempty"`
	// AtRestart lists accepted changes that a running sandbox cannot take on.
	AtRestart []policies.Change `json:"at_restart,omitempty"`
}

// PolicyChanged records an edit to the policy files, or an operator's consent to one.
type PolicyChanged struct {
	Edits
	// Changed lists the changes to the current policy, and Policy is the result.
	Changed  []policies.Change `json:"changed,omitempty"`
	Accepted bool              `json:"accepted,omitempty"`
	Policy   policies.Policy   `json:"policy"`
}

func (PolicyChanged) kind() string { return "policy" }

func (e PolicyChanged) apply(f *Facts, _ time.Time) error {
	f.Policy, f.InForce = &e.Edits, &e.Policy
	return nil
}

// PolicyOr returns the run's current policy, which is initial unless it has been edited.
func (f Facts) PolicyOr(initial policies.Policy) policies.Policy {
	if f.InForce != nil {
		return *f.InForce
	}
	return initial
}
