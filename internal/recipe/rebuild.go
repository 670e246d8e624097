package recipe

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/policies"
)

// Rebuild returns the recipe under another policy. If the sandbox differs, its
// paths are resolved again, and new variables come from the caller's environment.
// Unless accepted, the result may expose nothing that the old one did not.
func (r Recipe) Rebuild(p policies.Policy, s Secrets, dir state.Dir, accepted bool) (Recipe, Secrets, error) {
	c := capture{Recipe: r, state: dir, dir: r.View.Dir, secrets: s}
	c.Policy, c.Built = p, p.Sandbox
	if len(SandboxDiff(r.Built, p.Sandbox)) == 0 {
		return c.Recipe, s, nil
	}
	c.home, _ = os.UserHomeDir()
	c.secrets.Agent = lookup(p.Sandbox.Env)
	maps.Copy(c.secrets.Agent, s.Agent)
	for _, name := range r.Built.Env {
		if !slices.Contains(slices.Concat(p.Sandbox.Env, ordinary, r.Harness.Env, r.Harness.URLEnv), name) {
			delete(c.secrets.Agent, name)
		}
	}
	if err := errors.Join(c.makeView(), c.allowHarness()); err != nil {
		return Recipe{}, Secrets{}, err
	}
	if path := newlyExposed(r.View, c.View); path != "" && !accepted {
		return Recipe{}, Secrets{}, hint.With(fmt.Errorf("the edited policy would give %s more access to %s", r.Name, path), "if that is meant, add --accept")
	}
	c.Env = slices.Sorted(maps.Keys(c.secrets.Agent))
	return c.Recipe, c.secrets, nil
}

// SandboxDiff lists the differences between two sandboxes.
func SandboxDiff(from, to policies.Sandbox) []policies.Change {
	return policies.Policy{Sandbox: from}.Diff(policies.Policy{Sandbox: to})
}

// newlyExposed returns a path that next lets an agent read or write and old did not, or "".
func newlyExposed(old, next sandbox.View) string {
	writable := func(v sandbox.View, path string) bool {
		depth := func(dirs []string) (deepest int) {
			for _, dir := range dirs {
				if fspath.Within(path, dir) {
					deepest = max(deepest, len(dir))
				}
			}
			return deepest
		}
		return depth(v.Write) > depth(v.Read)
	}
	for _, path := range slices.Concat(next.Write, next.Read, old.Read) {
		if next.Exposes(path) && !old.Exposes(path) || writable(next, path) && !writable(old, path) {
			return path
		}
	}
	return ""
}
