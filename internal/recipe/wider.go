package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/policies"
)

// The keys of the changes that Wider reports, beside those of a policy.
const (
	keyDir        = "dir"
	keyRead       = "read"
	keyWrite      = "write"
	keyGit        = "git"
	keyRecipeDir  = "recipe_dir"
	keyHarness    = "harness"
	keyHost       = "harness_host"
	keyEnv        = "env"
	keyModelKey   = "key"
	keySubstrate  = "substrate"
	keyIdentity   = "identity"
	keyTimeout    = "timeout"
	keyRestart    = "restart"
	keyRole       = "role"
	keyReportsTo  = "reports_to"
	keyImplement  = "may_implement"
	keyQAAccept   = "may_qa_accept"
	keyWriteScope = "write_scope"
	// keyKeeper is followed by the name of a variable.
	keyKeeper = "keeper."
)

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

// Wider lists what g allows and last does not.
func (g Grants) Wider(last Grants) []policies.Change {
	c := changes(last.Policy.Wider(g.Policy))
	g.widerFiles(last, &c)
	g.widerSecrets(last, &c)
	g.widerRun(last, &c)
	g.widerSeat(last, &c)
	return c
}

func (g Grants) widerFiles(last Grants, c *changes) {
	leftWorktree := last.Worktree != nil && g.Worktree == nil
	c.add(leftWorktree || !fspath.Within(g.baseDir(), last.baseDir()), keyDir, last.View.Dir, g.baseDir())
	for _, dir := range g.Asked.Read {
		c.add(!slices.Contains(last.Asked.Read, dir) && !last.View.Exposes(dir), keyRecipeDir, "", dir)
	}
	*c = append(*c, widerView(last.View, g.View)...)
	c.add(g.View.Unguarded && !last.View.Unguarded, keyGit, "guarded", "not guarded")
}

// widerView lists the paths that next lets an agent read or write, and last does not.
func widerView(last, next sandbox.View) (c changes) {
	// Access begins or ends only at a path that one of the views names.
	paths := slices.Concat(next.Write, next.Read, last.Read, last.Hide)
	for _, guard := range last.Guards {
		paths = append(paths, guard.Path)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if next.Writable(path) && !last.Writable(path) {
			c.add(true, keyWrite, "", path)
		} else {
			c.add(next.Exposes(path) && !last.Exposes(path), keyRead, "", path)
		}
	}
	return c
}

func (g Grants) widerSecrets(last Grants, c *changes) {
	c.add(g.HarnessName != last.HarnessName && g.HarnessName != plainHarness, keyHarness, last.HarnessName, g.HarnessName)
	addNew(c, keyHost, last.Hosts, g.Hosts)
	addNew(c, keyEnv, last.Asked.Passed, g.Asked.Passed)
	addNew(c, keyModelKey, last.Keys, g.Keys)
	names := slices.AppendSeq(slices.Collect(maps.Keys(g.Keeper)), maps.Keys(last.Keeper))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		from, to := cmp.Or(last.Keeper[name], "unset"), cmp.Or(g.Keeper[name], "unset")
		c.add(from != to, keyKeeper+name, from, to)
	}
}

// plainHarness is the profile that grants nothing.
const plainHarness = "generic"

func (g Grants) widerRun(last Grants, c *changes) {
	c.add(g.Substrate.String() != last.Substrate.String(), keySubstrate, last.Substrate.String(), g.Substrate.String())
	c.add(g.Identity != last.Identity && g.Identity != "", keyIdentity, last.Identity, g.Identity)
	if limit := last.Timeout.Duration; limit > 0 {
		c.add(g.Timeout.Duration == 0, keyTimeout, last.Timeout.String(), "no limit")
		c.add(g.Timeout.Duration > limit, keyTimeout, last.Timeout.String(), g.Timeout.String())
	}
	// Each restart renews a limit on time. With no such limit, a restart gives nothing more.
	limited := last.Timeout.Duration > 0 || last.Policy.Limits.Wall.Duration > 0
	order := []lifecycle.Restart{lifecycle.Never, lifecycle.OnFailure, lifecycle.Always}
	more := slices.Index(order, g.Restart) > slices.Index(order, last.Restart)
	c.add(limited && more, keyRestart, string(last.Restart), string(g.Restart))
}

func (g Grants) widerSeat(last Grants, c *changes) {
	now, before := g.Seat, last.Seat
	c.add(now.Role != before.Role, keyRole, before.Role, now.Role)
	c.add(now.ReportsTo != before.ReportsTo && now.ReportsTo != operator, keyReportsTo, before.ReportsTo, now.ReportsTo)
	c.add(now.MayImplement && !before.MayImplement, keyImplement, "false", "true")
	c.add(now.MayQAAccept && !before.MayQAAccept, keyQAAccept, "false", "true")
	for _, path := range now.WriteScope {
		covers := func(scope string) bool {
			return fspath.Within(scopeFrom(g.baseDir(), path), scopeFrom(last.baseDir(), scope))
		}
		c.add(!slices.ContainsFunc(before.WriteScope, covers), keyWriteScope, "", path)
	}
}

func scopeFrom(dir, path string) string {
	if filepath.IsAbs(path) || path == "~" || fspath.Within(path, "~") {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
