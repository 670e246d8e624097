package resolve

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// Consent returns an error if accept does not cover NeedingConsent. Otherwise it remembers the launch.
func (r Captured) Consent(accept spec.Acceptance) error {
	growth := r.NeedingConsent()
	if !accept.Covers(growth) {
		return spec.ErrWider(r.Name, growth)
	}
	return r.Remember()
}

// NeedingConsent lists what the launch allows beyond the last launch from the same files, as far as an agent could have
// caused that. Such changes need the operator's consent.
func (r Captured) NeedingConsent() (growth []policies.Change) {
	growth = slices.Clone(r.claims.unseen)
	for _, c := range r.claims.all {
		for _, change := range r.growthOf(c) {
			if !slices.Contains(growth, change) {
				growth = append(growth, change)
			}
		}
	}
	return growth
}

// NeedingConsentInCheckout is the part of NeedingConsent that lets a worktree agent's program read the main checkout.
// A plan cannot show it, because a plan comes before the worktree.
func (r Captured) NeedingConsentInCheckout() (growth []policies.Change) {
	if r.Worktree == nil {
		return nil
	}
	for _, c := range r.claims.all {
		if c.kind == fileClaim {
			growth = append(growth, r.growthOf(c)...)
		}
	}
	return slices.DeleteFunc(growth, func(c policies.Change) bool { return !fspath.Within(c.To, r.Worktree.Of) })
}

// growthOf is NeedingConsent for one claim.
func (r Captured) growthOf(c claim) []policies.Change {
	untouched := !slices.ContainsFunc(c.sources, func(s spec.Source) bool { return s.Agents != nil })
	if untouched && len(c.sources) > 0 {
		return nil
	}
	// A new slot, such as a new agent of a team, is compared with the earlier slot that is nearest to it.
	var least []policies.Change
	for i, last := range r.recall(c) {
		if growth := r.growthSince(last, c); i == 0 || len(growth) < len(least) {
			least = growth
		}
		if len(least) == 0 {
			break
		}
	}
	return least
}

func (r Captured) growthSince(last grantRecord, c claim) []policies.Change {
	// If the caller does not say which files it read, assume that an agent edited them.
	edited := len(c.sources) == 0
	reworded := false
	for _, source := range c.sources {
		edited = edited || last.editedByAgent(source, canGrant)
		reworded = reworded || last.editedByAgent(source, isTemplate)
	}
	switch {
	case !edited && reworded:
		byOperator := func(change policies.Change) bool {
			return change.Key != spec.ChangeRecipeDir || !r.decidedByDefinition(change, last)
		}
		return slices.DeleteFunc(c.grants.Wider(last.Grants), byOperator)
	case !edited:
		return nil
	case c.kind == policyClaim:
		return r.withoutDefaultsGrowth(policyGrowth(r.Resolved, last.Grants.Policy, c.sources[0]), last)
	case c.kind == definitionClaim:
		byOperator := func(change policies.Change) bool { return !r.decidedByDefinition(change, last) }
		return slices.DeleteFunc(c.grants.Wider(last.Grants), byOperator)
	}
	isCertain := func(change policies.Change) bool { return spec.Under(change.To, c.certain) }
	return slices.DeleteFunc(c.grants.Wider(last.Grants), isCertain)
}

// editedByAgent reports whether a file holds an edit that an agent could have made since the launch that m remembers.
// In a team or recipe file it looks only at the keys that count.
func (m grantRecord) editedByAgent(s spec.Source, counts func(key string) bool) bool {
	if s.Agents == nil {
		return false
	}
	var before spec.SourceVersion
	if i := slices.IndexFunc(m.Sources, func(known spec.Source) bool { return known.Path == s.Path }); i >= 0 {
		before = m.Sources[i].Now
	}
	switch {
	case before.ID == s.Agents.ID || before.Seen.After(s.Agents.Seen):
		return false
	case s.Kind != spec.DefinitionSource || before.ID == "" && s.Agents.ID == s.Now.ID:
		return true
	case s.Agents.Broken: // whoever repaired it may have kept any of the agent's lines
		return editSurvives(before.Settings, s.Now.Settings, s.Now.Settings, counts)
	}
	return editSurvives(before.Settings, s.Agents.Settings, s.Now.Settings, counts)
}

// editSurvives reports whether a file still has a setting that an agent added, or still lacks a key that it removed.
func editSurvives(before, agents, now []conf.Setting, counts func(key string) bool) bool {
	for _, s := range agents {
		if counts(s.Key) && !slices.Contains(before, s) && slices.Contains(now, s) {
			return true
		}
	}
	for _, s := range before {
		if counts(s.Key) && len(agents) > 0 && !slices.Contains(agents, s) && !slices.Contains(now, s) {
			replaced := func(other conf.Setting) bool { return other.Key == s.Key && !slices.Contains(agents, other) }
			if !slices.ContainsFunc(now, replaced) { // by the operator
				return true
			}
		}
	}
	return false
}

// HarmlessKeys are the keys of team and recipe files that decide no grant. See isTemplate for one exception.
var HarmlessKeys = []string{"prompt", "instructions", "description", "task", "after", "mcp", "actions", "artifacts"}

// canGrant reports whether a dotted key of a team or recipe file can decide a grant.
func canGrant(key string) bool { return !slices.Contains(HarmlessKeys, agentKey(key)) }

// isTemplate reports whether a harmless key can hold {recipe_dir}, which makes that folder readable.
func isTemplate(key string) bool { return agentKey(key) == "prompt" || agentKey(key) == "instructions" }

// agentKey returns the first part of a dotted key, after the agent's table if it is in one.
func agentKey(key string) string {
	parts := strings.Split(key, ".")
	if parts[0] == "agents" && len(parts) > 2 {
		parts = parts[2:]
	}
	return parts[0]
}

// policyGrowth lists what a policy file allows beyond last, if the version that an agent left allowed it too.
func policyGrowth(r spec.Resolved, last policies.Policy, s spec.Source) []policies.Change {
	if s.Now.Policy == nil {
		return nil
	}
	if s.Agents.Policy == nil { // it was broken, and whoever repaired it may have kept any of the agent's lines
		return widerPolicy(r, last, *s.Now.Policy)
	}
	byAgent := widerPolicy(r, last, *s.Agents.Policy)
	byOperator := func(c policies.Change) bool { return !slices.Contains(byAgent, c) }
	return slices.DeleteFunc(widerPolicy(r, last, *s.Now.Policy), byOperator)
}

// widerPolicy returns what Policy.Wider does. It adds each read path that was dropped from inside a write path,
// since that path is now writable.
func widerPolicy(r spec.Resolved, last, next policies.Policy) []policies.Change {
	wider := last.Wider(next)
	c := capture{dir: r.View.Dir, home: r.Home}
	view := spec.View{Read: realPaths(c.absolute(next.Sandbox.Read)), Write: realPaths(c.absolute(next.Sandbox.Write))}
	for _, path := range realPaths(c.absolute(last.Sandbox.Read)) {
		if view.Writable(path) && !slices.Contains(view.Write, path) {
			wider = append(wider, policies.Change{Key: spec.ChangeWrite, To: path})
		}
	}
	return wider
}

// keepExceptions returns p with each of the earlier read paths that it has dropped from inside a write path.
// A live run takes such an edit for a tighter one, though it would make the path writable in the next sandbox.
func keepExceptions(r spec.Resolved, earlier []string, p policies.Policy) policies.Policy {
	c := capture{dir: r.View.Dir, home: r.Home}
	writes := realPaths(c.absolute(p.Sandbox.Write))
	for i, real := range realPaths(c.absolute(earlier)) {
		if spec.Under(real, writes) && !slices.Contains(p.Sandbox.Read, earlier[i]) {
			p.Sandbox.Read = append(slices.Clip(p.Sandbox.Read), earlier[i])
		}
	}
	return p
}

// CheckOldClient asks for consent on behalf of a client that is too old to do so. It refuses a launch that
// shares a file with the agent's last run, and allows more than that run did.
func CheckOldClient(r spec.Resolved, last spec.Resolved, accept spec.Acceptance) error {
	var wider []policies.Change
	switch {
	case spec.SameFile(r.Origin.Recipe, last.Origin.Recipe):
		released := func(c policies.Change) bool {
			others := []string{spec.ChangeEnv, spec.ChangeRecipeDir, spec.ChangeHarness}
			return isPolicyKey(c.Key) || slices.Contains(others, c.Key)
		}
		wider = slices.DeleteFunc(r.Wider(last.Grants), func(c policies.Change) bool { return !released(c) })
	case spec.SameFile(r.Sources.Policy, last.Sources.Policy):
		wider = last.Policy.Wider(r.Policy)
	}
	if !accept.Covers(wider) {
		return spec.ErrWider(r.Name, wider)
	}
	return nil
}

// defaults returns what a claim is compared with when its files have never been launched.
func (r Captured) defaults(c claim) grantRecord {
	if c.kind == fileClaim {
		return grantRecord{}
	}
	dir := r.View.Dir
	if r.Origin.Team != "" {
		dir = filepath.Dir(r.Origin.Team)
	}
	policy := policies.Default()
	if c.base != nil {
		policy = *c.base
	}
	return grantRecord{Grants: spec.Grants{
		Policy: policy, View: spec.View{Dir: dir, Write: []string{dir}}, HarnessName: spec.PlainHarness,
		Substrate: spec.Substrate{Name: "auto"},
		Seat: spec.Seat{
			Role: spec.DefaultRole(r.Name), ReportsTo: spec.Operator, MayImplement: true, WriteScope: []string{"."},
		},
	}}
}

// Digest tells whether the files have changed between a plan and a launch. It leaves
// out the paths in the agent's repository, because a plan comes before its worktree.
func (r Captured) Digest() string {
	g := r.Grants
	g.View = spec.View{Dir: g.BaseDir()}
	g.Scope = nil
	var outside []string
	for _, change := range r.claims.unseen {
		outside = append(outside, change.String())
	}
	for _, path := range r.claims.outside {
		if g.Worktree == nil || !fspath.Within(path, g.Worktree.Of) {
			outside = append(outside, path)
		}
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(spec.Canonical([]any{g, outside}))))
}
