package resolve

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// DefaultPolicyPath returns the path of the user's default policy, which need not exist.
// It returns "" for a user with no home.
func DefaultPolicyPath() string {
	config, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(config, "belay", "policy.toml")
}

// existingDefaultPolicy is DefaultPolicyPath, or "" if the user has no default policy.
func existingDefaultPolicy() string {
	path := DefaultPolicyPath()
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return ""
	}
	return path
}

// openDefaultPolicy reads the user's default policy. With no path, it returns the built-in one.
func openDefaultPolicy(ledger trust.Ledger, path string) (policies.Policy, *spec.Source, error) {
	if path == "" {
		return policies.Default(), nil, nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a launch would wait on a pipe
		return policies.Policy{}, nil, hint.With(errors.New("cannot read the policy "+path+": it is not a regular file"),
			"remove it, and run belay setup")
	}
	p, source, err := OpenPolicy(ledger, path)
	if err != nil && hint.Of(err) == "" {
		err = hint.With(err, "this is your default policy: mend it, or give --policy %s", policies.Workspace)
	}
	return p, source, err
}

// openOverDefault is OpenPolicy, with the user's default policy under a file that extends it.
func (c *capture) openOverDefault(name string) (policies.Policy, *spec.Source, error) {
	p, data, source, err := openPolicy(c.ledger, name)
	if name == policies.ReadOnly {
		// It gets the default policy's hide list, or it would see more than an agent that may write.
		var usual policies.Policy
		usual, _, err = c.claimDefaultPolicy()
		p.Sandbox.Hide = usual.Sandbox.Hide
	}
	if err != nil || p.Extends != policies.UserDefault {
		return p, source, err
	}
	base, err := c.readDefaultPolicy()
	if err != nil {
		return p, nil, err
	}
	if source != nil {
		source = new(overBase(*source, base))
	}
	p, err = base.Extend(name, data)
	return p, source, err
}

// claimDefaultPolicy reads the user's default policy, and claims its file if it has one.
func (c *capture) claimDefaultPolicy() (p policies.Policy, claimed bool, err error) {
	p, source, err := openDefaultPolicy(c.ledger, c.Sources.Default)
	if err != nil || source == nil {
		return p, false, err
	}
	c.claimPolicy(*source, p)
	return p, true, nil
}

// readDefaultPolicy is claimDefaultPolicy for a launch whose policy is the default one, or extends it.
func (c *capture) readDefaultPolicy() (policies.Policy, error) {
	p, claimed, err := c.claimDefaultPolicy()
	if claimed {
		c.claims.base = &p
	}
	return p, err
}

// overBase returns the Source of a policy file with base under each version that extends the default policy.
func overBase(s spec.Source, base policies.Policy) spec.Source {
	extend := func(v spec.SourceVersion) spec.SourceVersion {
		if v.Text == "" {
			return v
		}
		v.Policy = nil
		if p, err := base.Extend(s.Path, []byte(v.Text)); err == nil {
			v.Policy = &p
		}
		return v
	}
	s.Now = extend(s.Now)
	if s.Agents != nil {
		s.Agents = new(extend(*s.Agents))
	}
	return s
}

// withoutDefaultsGrowth leaves out what the user's default policy has gained since last. That file has its own claim.
func (r Captured) withoutDefaultsGrowth(growth []policies.Change, last grantRecord) []policies.Change {
	if last.Base == nil || r.claims.base == nil {
		return growth
	}
	gained := widerPolicy(r.Resolved, *last.Base, *r.claims.base)
	return slices.DeleteFunc(growth, func(c policies.Change) bool { return slices.Contains(gained, c) })
}

// overUneditedDefault is overBase for a restart. It fails if an agent could have added to the default policy
// something that inForce does not allow.
func overUneditedDefault(
	r spec.Resolved, ledger trust.Ledger, s spec.Source, inForce policies.Policy,
) (_ spec.Source, ok bool) {
	if s.Now.Text == "" {
		return s, true
	}
	base, source, err := openDefaultPolicy(ledger, r.Sources.Default)
	if err != nil || source != nil && source.Agents != nil && len(policyGrowth(r, inForce, *source)) > 0 {
		return s, false
	}
	return overBase(s, base), true
}
