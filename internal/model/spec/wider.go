package spec

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/policies"
)

// SandboxDiff lists the differences between two sandboxes.
func SandboxDiff(from, to policies.Sandbox) []policies.Change {
	return policies.Policy{Sandbox: from}.Diff(policies.Policy{Sandbox: to})
}

// The keys of the changes that Wider reports, beside those of a policy.
const (
	ChangeDir        = "dir"
	ChangeRead       = "read"
	ChangeWrite      = "write"
	ChangeGit        = "git"
	ChangeRecipeDir  = "recipe_dir"
	ChangeHarness    = "harness"
	ChangeLogin      = "login"
	ChangeHost       = "harness_host"
	ChangeEnv        = "env"
	ChangeModelKey   = "key"
	ChangeSubstrate  = "substrate"
	ChangeIdentity   = "identity"
	ChangeTimeout    = "timeout"
	ChangeRestart    = "restart"
	ChangeRole       = "role"
	ChangeReportsTo  = "reports_to"
	ChangeImplement  = "may_implement"
	ChangeQAAccept   = "may_qa_accept"
	ChangeWriteScope = "write_scope"
	// ChangeKeeper is followed by the name of a variable.
	ChangeKeeper = "keeper."
)

// Wider lists what g allows and last does not.
func (g Grants) Wider(last Grants) []policies.Change {
	c := changes(last.Policy.Wider(g.Policy))
	g.widerFiles(last, &c)
	g.widerClone(last, &c)
	g.widerSecrets(last, &c)
	g.widerRun(last, &c)
	g.widerSeat(last, &c)
	g.Check.wider(last.Check, &c)
	return append(c, ChangedPrices(last.Prices, g.Prices)...)
}

func (g Grants) widerFiles(last Grants, c *changes) {
	g.View, last.View = g.OriginView(), last.OriginView()
	leftWorktree := last.Worktree != nil && g.Worktree == nil
	c.add(leftWorktree || !fspath.Within(g.BaseDir(), last.BaseDir()), ChangeDir, last.View.Dir, g.BaseDir())
	for _, dir := range g.Asked.Read {
		c.add(!slices.Contains(last.Asked.Read, dir) && !last.View.Exposes(dir), ChangeRecipeDir, "", dir)
	}
	for _, change := range WiderView(last.View, g.View) {
		ownGit := g.Clone != nil && fspath.Within(change.To, g.Clone.Repo+"/.git")
		c.add(!ownGit, change.Key, change.From, change.To)
	}
	c.add(g.View.Unguarded && !last.View.Unguarded, ChangeGit, "guarded", "not guarded")
}

// WiderView lists the paths that next lets an agent read or write, and last does not.
func WiderView(last, next View) []policies.Change {
	var c changes
	// Access begins or ends only at a path that one of the views names.
	paths := slices.Concat(next.Write, next.Read, last.Read, last.Hide)
	for _, guard := range last.Guards {
		paths = append(paths, guard.Path)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if next.Writable(path) && !last.Writable(path) {
			c.add(true, ChangeWrite, "", path)
		} else {
			c.add(next.Exposes(path) && !last.Exposes(path), ChangeRead, "", path)
		}
	}
	return append(c, widerCaches(last, next)...)
}

func (g Grants) widerSecrets(last Grants, c *changes) {
	otherHarness := g.HarnessName != last.HarnessName && g.HarnessName != PlainHarness
	c.add(otherHarness, ChangeHarness, last.HarnessName, g.HarnessName)
	c.add(g.Login != "" && g.Login != last.Login, ChangeLogin, "", g.HarnessName)
	addNew(c, ChangeHost, last.Hosts, g.Hosts)
	addNew(c, ChangeEnv, last.Asked.Passed, g.Asked.Passed)
	addNew(c, ChangeModelKey, last.Keys, g.Keys)
	names := slices.AppendSeq(slices.Collect(maps.Keys(g.Keeper)), maps.Keys(last.Keeper))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		from, to := cmp.Or(last.Keeper[name], "unset"), cmp.Or(g.Keeper[name], "unset")
		c.add(from != to, ChangeKeeper+name, from, to)
	}
}

func (g Grants) widerRun(last Grants, c *changes) {
	c.add(g.Substrate.String() != last.Substrate.String(), ChangeSubstrate, last.Substrate.String(), g.Substrate.String())
	c.add(g.Identity != last.Identity && g.Identity != "", ChangeIdentity, last.Identity, g.Identity)
	if limit := last.Timeout.Duration; limit > 0 {
		c.add(g.Timeout.Duration == 0, ChangeTimeout, last.Timeout.String(), "no limit")
		c.add(g.Timeout.Duration > limit, ChangeTimeout, last.Timeout.String(), g.Timeout.String())
	}
	// Each restart renews a limit on time. With no such limit, a restart gives nothing more.
	limited := last.Timeout.Duration > 0 || last.Policy.Limits.Wall.Duration > 0
	order := []lifecycle.Restart{lifecycle.Never, lifecycle.OnFailure, lifecycle.Always}
	more := slices.Index(order, g.Restart) > slices.Index(order, last.Restart)
	c.add(limited && more, ChangeRestart, string(last.Restart), string(g.Restart))
}

func (g Grants) widerSeat(last Grants, c *changes) {
	now, before := g.Seat, last.Seat
	c.add(now.Role != before.Role, ChangeRole, before.Role, now.Role)
	c.add(now.ReportsTo != before.ReportsTo && now.ReportsTo != Operator, ChangeReportsTo, before.ReportsTo, now.ReportsTo)
	c.add(now.MayImplement && !before.MayImplement, ChangeImplement, "false", "true")
	c.add(now.MayQAAccept && !before.MayQAAccept, ChangeQAAccept, "false", "true")
	for _, path := range now.WriteScope {
		covers := func(scope string) bool {
			return fspath.Within(scopeFrom(g.BaseDir(), path), scopeFrom(last.BaseDir(), scope))
		}
		c.add(!slices.ContainsFunc(before.WriteScope, covers), ChangeWriteScope, "", path)
	}
}

func scopeFrom(dir, path string) string {
	if filepath.IsAbs(path) || path == "~" || fspath.Within(path, "~") {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// changes collects what Wider finds.
type changes []policies.Change

func (c *changes) add(when bool, key, from, to string) {
	if when {
		*c = append(*c, policies.Change{Key: key, From: from, To: to})
	}
}

// addNew adds each entry of now that is not in before.
func addNew[T comparable](c *changes, key string, before, now []T) {
	for _, entry := range now {
		c.add(!slices.Contains(before, entry), key, "", fmt.Sprint(entry))
	}
}
