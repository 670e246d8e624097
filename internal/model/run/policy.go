package run

import (
	"time"

	"github.com/belay/belay/policies"
)

// Edits say how a run stands to its policy's files.
type Edits struct {
	// Error says why the files cannot be used. The last good policy then stays in force.
	Error string `json:"error,omitempty"`
	// Wider is what they ask for that no operator has accepted, and ID names it.
	Wider []policies.Change `json:"wider,omitempty"`
	ID    string            `json:"id,omitempty"`
	// AtRestart is what has been agreed, but cannot change in a sandbox that stands.
	AtRestart []policies.Change `json:"at_restart,omitempty"`
}

// Ruled follows an edit to the policy's files, or an operator's consent to one.
type Ruled struct {
	Edits
	// Changed is what it made of the policy in force, which is now Policy.
	Changed  []policies.Change `json:"changed,omitempty"`
	Accepted bool              `json:"accepted,omitempty"`
	Policy   policies.Policy   `json:"policy"`
}

func (Ruled) kind() string { return "policy" }

func (e Ruled) apply(f *Facts, _ time.Time) error {
	f.Policy, f.InForce = &e.Edits, &e.Policy
	return nil
}

// PolicyOr returns the policy in force, given the recipe's.
func (f Facts) PolicyOr(initial policies.Policy) policies.Policy {
	if f.InForce != nil {
		return *f.InForce
	}
	return initial
}
