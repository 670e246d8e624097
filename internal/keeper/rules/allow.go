package rules

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

// maxAllowed is as many rules as a policy file may have.
const maxAllowed = 1000

// Allow lets the agent reach a host from now on. If the operator has added the rule to the run's policy file, it
// becomes part of the policy, and no other edit of that file does. Otherwise it is kept apart, where no edit can
// remove it.
func (r *Rules) Allow(p api.AllowParams) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	policy, inPolicy := r.policy, false
	if p.File != "" {
		policy, inPolicy = resolve.AdoptRule(r.recipe, r.ledger, r.policy, p.Rule)
	}
	switch {
	case inPolicy:
	case p.OnlyByFile || p.File == "" && slices.Contains(r.allowed, p.Rule):
		return nil
	case len(r.allowed) >= maxAllowed:
		return fmt.Errorf("cannot allow %s: the agent has been allowed %d hosts already", p.Rule, maxAllowed)
	}
	if err := r.journal.Record(run.Allowed{Rule: p.Rule, File: p.File, InPolicy: inPolicy}); err != nil {
		return fmt.Errorf("cannot allow %s, since the trace cannot be written: %w", p.Rule, err)
	}
	r.allowed = slices.DeleteFunc(slices.Clone(r.allowed), func(rule policies.Rule) bool { return rule == p.Rule })
	if !inPolicy {
		r.allowed = append(r.allowed, p.Rule)
	}
	_ = r.review(policy, "") // only an acceptance can fail
	r.announce()
	return nil
}
