package proof

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
	"github.com/belay/belay/policies"
)

// readGrants returns the most that a run was allowed at any time, with its facts and its last record.
func readGrants(dir statedir.Run, r spec.Resolved) (g evidence.RunGrants, f run.Facts, last run.Mark, err error) {
	g = evidence.RunGrants{
		Write: portablePaths(r, r.View.Write), Read: portablePaths(r, r.View.Read), WriteScope: writeScope(r),
		Env: append([]string{}, r.Env...), Keys: r.Keys, SSHAgent: r.Built.SSHAgent, Network: []string{},
		MaxTokens: r.Policy.Budget.Tokens, MaxUSD: r.Policy.Budget.USD,
	}
	widen(&g, r, r.Policy)
	f, err = runlog.Replay(dir, func(record trace.Record, event run.Event, _ *run.Facts) {
		last = record.Mark()
		switch e := event.(type) {
		case *run.PolicyChanged:
			widen(&g, r, e.Policy)
		case *run.Allowed:
			g.Network = append(g.Network, e.Rule.String())
		}
	})
	current := f.PolicyOr(r.Policy)
	widen(&g, r, current) // the record of an edit may have been pruned
	for _, rule := range slices.Concat(f.Created.Allowed, f.Allowed) {
		g.Network = append(g.Network, rule.String())
	}
	g.Land = current.Land
	if f.Sandbox != nil {
		g.Sandbox = f.Sandbox.Level
	}
	if g.Sandbox == policies.None { // nothing held it to its view
		g.Write, g.Read, g.Network = []string{"/"}, []string{"/"}, []string{"*"}
	}
	g.Network, g.Credentials, g.Manage = sortedSet(g.Network), sortedSet(g.Credentials), sortedSet(g.Manage)
	return g, f, last, err
}

// widen adds what a policy allows.
func widen(g *evidence.RunGrants, r spec.Resolved, p policies.Policy) {
	network := r.Network(p)
	for _, rule := range network.Allow {
		g.Network = append(g.Network, rule.String())
	}
	if network.Open {
		g.Network = append(g.Network, "*")
	}
	g.Credentials = slices.AppendSeq(g.Credentials, maps.Keys(p.Credentials))
	g.Manage = append(g.Manage, p.Manage.Tools...)
	g.MaxTokens = higherLimit(g.MaxTokens, p.Budget.Tokens)
	g.MaxUSD = higherLimit(g.MaxUSD, p.Budget.USD)
}

// higherLimit takes zero for no limit.
func higherLimit[T int64 | float64](a, b T) T {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// portablePaths keeps the place of the clone, and the name of the operator's home, out of a statement.
func portablePaths(r spec.Resolved, paths []string) []string {
	portable := []string{}
	for _, path := range paths {
		switch {
		case path == r.Clone.Borrowed():
		case fspath.Within(path, r.Clone.Path):
			portable = append(portable, filepath.Clean("."+path[len(r.Clone.Path):]))
		case len(r.Home) > 1 && fspath.Within(path, r.Home):
			portable = append(portable, "~"+path[len(r.Home):])
		default:
			portable = append(portable, path)
		}
	}
	return sortedSet(portable)
}

// writeScope returns the part of a run's write scope that lies in its clone, from the top.
func writeScope(r spec.Resolved) []string {
	scope := []string{}
	for _, path := range r.Scope {
		switch {
		case fspath.Within(r.Clone.Path, path):
			scope = append(scope, ".")
		case fspath.Within(path, r.Clone.Path):
			scope = append(scope, path[len(r.Clone.Path)+1:])
		}
	}
	return scope
}
