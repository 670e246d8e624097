package resolve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// Reread reads the policy's files, and returns what follows for a run that has
// the policy inForce: all that is tighter, and what is wider only if accepted.
// An error says why an acceptance had no effect; the result holds all the same.
func Reread(
	r spec.Resolved, ledger trust.Ledger, inForce policies.Policy, accept spec.Acceptance,
) (e run.Ruled, err error) {
	wanted, broken := readSources(r.Sources, ledger)
	switch wider := inForce.Wider(wanted); {
	case broken != nil:
		if e.Policy, e.Error, err = inForce, broken.Error(), broken; hint.Of(broken) != "" {
			e.Error += " (" + hint.Of(broken) + ")"
		}
	case accept.Covers(wider):
		e.Policy, e.Accepted = wanted, len(wider) > 0
	default:
		e.Policy, e.Wider, e.ID = inForce.Tighter(wanted), wider, string(spec.AcceptanceID(wider))
		err = hint.With(fmt.Errorf("the policy's files no longer differ as %.20s did", accept),
			"look again with belay policy apply %s", r.Name)
	}
	e.Changed, e.AtRestart = inForce.Diff(e.Policy), spec.SandboxDiff(r.Built, e.Policy.Sandbox)
	if accept == "" {
		err = nil
	}
	return e, err
}

// OperatorsEdit returns an Acceptance for what has become wider in a run's
// policy file, if no agent could have made any of that edit. Otherwise it returns none.
func OperatorsEdit(r spec.Resolved, dir statedir.Dir, inForce policies.Policy) spec.Acceptance {
	ledger := trust.Of(dir)
	if r.Sources.Policy == "" || r.Sources.Capped {
		return ""
	}
	_, source, err := ledger.Read(r.Sources.Policy, spec.PolicySource)
	if err != nil || source.Now.Policy == nil {
		return ""
	}
	if source.Agents != nil && len(policyGrowth(r, keepExceptions(r, r.Built.Read, inForce), source)) > 0 {
		return ""
	}
	wanted, err := withBudget(r.Sources, *source.Now.Policy)
	wider := inForce.Wider(wanted)
	// A wider budget may come from the identity's own file, which still needs the operator's word.
	isBudget := func(c policies.Change) bool {
		return strings.HasPrefix(c.Key, "budget.") && c.Key != "budget.tokens" && exists(r.Sources.Budget)
	}
	if err != nil || len(wider) == 0 || slices.ContainsFunc(wider, isBudget) {
		return ""
	}
	return spec.AcceptanceID(wider)
}
