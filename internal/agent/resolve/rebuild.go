package resolve

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// Rebuild returns the launch settings under another policy. If the sandbox differs, its paths are resolved
// again, and new variables come from the caller's environment. Unless accepted is set, the result may expose
// nothing that r did not.
func Rebuild(
	r spec.Resolved, p policies.Policy, s spec.Secrets, dir statedir.Dir, accepted bool,
) (spec.Resolved, spec.Secrets, error) {
	earlier := r
	r.Policy = p
	r, s = RetakeSSH(r, s, dir)
	if len(spec.SandboxDiff(r.Built, p.Sandbox)) == 0 && !gainsCredential(earlier.Policy, p) {
		return rebuildCredentials(r, s, dir)
	}
	c := capture{Resolved: r, state: dir, ledger: trust.Of(dir), dir: r.View.Dir, secrets: s, ceiling: &r.View}
	c.home, _ = os.UserHomeDir()
	c.secrets.Agent, c.secrets.Models = lookup(p.Sandbox.Env), nil
	maps.Copy(c.secrets.Agent, s.All())
	c.leaveClone(r.Grants)
	kept := slices.Concat(p.Sandbox.Env, spec.OrdinaryVariables, r.Harness.Env, r.Harness.URLEnv)
	for _, name := range r.Built.Env {
		if !slices.Contains(kept, name) {
			delete(c.secrets.Agent, name)
		}
	}
	tools := func() error { return c.retakeTools(earlier, s) }
	for _, step := range []func() error{
		c.retakeCredentials, c.makeView, tools, c.allowHarness, c.retakeCLI, c.checkCommands, c.separate,
	} {
		if err := step(); err != nil {
			return spec.Resolved{}, spec.Secrets{}, err
		}
	}
	if wider := spec.WiderView(r.View, c.View); len(wider) > 0 && !accepted {
		err := fmt.Errorf("the edited policy would give %s more access to %s", r.Name, wider[0].To)
		return spec.Resolved{}, spec.Secrets{}, hint.With(err, "if that is meant, add --accept")
	}
	return c.Resolved, c.secrets, nil
}
