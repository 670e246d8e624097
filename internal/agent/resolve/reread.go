package resolve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// Reread reads the policy files again, for a run whose current policy is inForce. The result takes on every
// change that is tighter, and those that are wider only if they are accepted. An error says why accept had no
// effect; the result is still valid.
func Reread(
	r spec.Resolved, ledger trust.Ledger, inForce policies.Policy, accept spec.Acceptance,
) (e run.PolicyChanged, err error) {
	wanted, broken := readSources(r.Sources, ledger)
	wider := inForce.Wider(wanted)
	switch {
	case broken != nil:
		err = broken
		e.Policy = inForce
		e.Error = broken.Error()
		if hint.Of(broken) != "" {
			e.Error += " (" + hint.Of(broken) + ")"
		}
	case accept.Covers(wider):
		e.Policy = wanted
		e.Accepted = len(wider) > 0
	default:
		e.Policy = inForce.Tighter(wanted)
		e.Wider = wider
		e.ID = string(spec.AcceptanceID(wider))
		err = hint.With(fmt.Errorf("the policy's files no longer differ as %.20s did", accept),
			"look again with belay policy apply %s", r.Name)
	}
	e.Changed = inForce.Diff(e.Policy)
	e.AtRestart = append(spec.SandboxDiff(r.Built, e.Policy.Sandbox), credentialsAtRestart(r.Policy, e.Policy)...)
	if was, is := r.Policy.Export.Private, e.Policy.Export.Private; was != is {
		e.AtRestart = append(e.AtRestart, policies.Change{Key: "export.private", From: fmt.Sprint(was), To: fmt.Sprint(is)})
	}
	if accept == "" {
		err = nil
	}
	return e, err
}

// OperatorsEdit returns an Acceptance for the access that an edit added to a run's policy file, if no agent
// could have made any of that edit. Otherwise it returns "".
func OperatorsEdit(r spec.Resolved, dir statedir.Dir, inForce policies.Policy) spec.Acceptance {
	ledger := trust.Of(dir)
	if r.Sources.Policy == "" || r.Sources.Capped {
		return ""
	}
	_, source, err := ledger.Read(r.Sources.Policy, spec.PolicySource)
	if err != nil || source.Now.Policy == nil {
		return ""
	}
	source, ok := overUneditedDefault(r, ledger, source, inForce)
	if !ok || source.Now.Policy == nil {
		return ""
	}
	if source.Agents != nil && len(policyGrowth(r, keepExceptions(r, r.Built.Read, inForce), source)) > 0 {
		return ""
	}
	wanted, err := withBudget(r.Sources, *source.Now.Policy)
	wider := inForce.Wider(wanted)
	// A wider budget may come from the identity's own file, which still needs the operator's consent.
	isBudget := func(c policies.Change) bool {
		forModels := c.Key == "budget.tokens" || c.Key == "budget.usd"
		return strings.HasPrefix(c.Key, "budget.") && !forModels && fspath.Exists(r.Sources.Budget)
	}
	if err != nil || len(wider) == 0 || slices.ContainsFunc(wider, isBudget) {
		return ""
	}
	return spec.AcceptanceID(wider)
}
