package recipe

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/trust"
	"github.com/belay/belay/policies"
)

// Rebuild returns the recipe under another policy. If the sandbox differs, its
// paths are resolved again, and new variables come from the caller's environment.
// Unless accepted, the result may expose nothing that the old one did not.
func (r Recipe) Rebuild(p policies.Policy, s Secrets, dir state.Dir, accepted bool) (Recipe, Secrets, error) {
	r.Policy = p
	if len(SandboxDiff(r.Built, p.Sandbox)) == 0 {
		return r, s, nil
	}
	c := capture{Recipe: r, state: dir, ledger: trust.Of(dir), dir: r.View.Dir, secrets: s, ceiling: &r.View}
	c.home, _ = os.UserHomeDir()
	c.secrets.Agent, c.secrets.Models = lookup(p.Sandbox.Env), nil
	maps.Copy(c.secrets.Agent, s.All())
	kept := slices.Concat(p.Sandbox.Env, ordinary, r.Harness.Env, r.Harness.URLEnv)
	for _, name := range r.Built.Env {
		if !slices.Contains(kept, name) {
			delete(c.secrets.Agent, name)
		}
	}
	for _, step := range []func() error{c.makeView, c.allowHarness, c.separate} {
		if err := step(); err != nil {
			return Recipe{}, Secrets{}, err
		}
	}
	if wider := widerView(r.View, c.View); len(wider) > 0 && !accepted {
		err := fmt.Errorf("the edited policy would give %s more access to %s", r.Name, wider[0].To)
		return Recipe{}, Secrets{}, hint.With(err, "if that is meant, add --accept")
	}
	return c.Recipe, c.secrets, nil
}

// SandboxDiff lists the differences between two sandboxes.
func SandboxDiff(from, to policies.Sandbox) []policies.Change {
	return policies.Policy{Sandbox: from}.Diff(policies.Policy{Sandbox: to})
}
