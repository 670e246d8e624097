package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// ReadPolicy reads a policy file as a launch would, or returns the preset of that name.
func ReadPolicy(name string) (policies.Policy, error) {
	c := capture{ledger: trust.Default()}
	c.Sources.Default = existingDefaultPolicy()
	p, _, err := c.openOverDefault(name)
	return p, err
}

// OpenPolicy reads a policy without the user's default policy, and also returns the Source of a regular file.
// A preset wins over a file, so that no file that an agent wrote can pass for it.
func OpenPolicy(ledger trust.Ledger, name string) (policies.Policy, *spec.Source, error) {
	p, _, source, err := openPolicy(ledger, name)
	return p, source, err
}

func openPolicy(ledger trust.Ledger, name string) (policies.Policy, []byte, *spec.Source, error) {
	if p, err := policies.Preset(name); err == nil {
		return p, nil, nil, nil
	}
	data, source, err := readPolicyText(ledger, name)
	if err != nil {
		advice := fmt.Sprintf("name a TOML file, or the preset %s or %s", policies.Workspace, policies.ReadOnly)
		err = fmt.Errorf("cannot read the policy %s: %w", name, err)
		return policies.Policy{}, nil, nil, hint.With(err, "%s", cmp.Or(hint.Of(err), advice))
	}
	// A failed export leaves an empty file, and the default may be wider than the policy that was meant.
	if textfile.Empty(data) {
		err = fmt.Errorf("the policy %s is empty", name)
		return policies.Policy{}, nil, nil, hint.With(err, "for the default, write extends = %q in it", policies.Workspace)
	}
	p, err := policies.Parse(name, data)
	return p, data, source, err
}

// readPolicyText reads a policy from a file, or from the operator's pipe, as in --policy <(make-policy). A pipe
// has no Source.
func readPolicyText(ledger trust.Ledger, name string) ([]byte, *spec.Source, error) {
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && !trust.IsDescriptor(name) {
		data, source, err := ledger.Read(name, spec.PolicySource)
		return data, &source, err
	}
	f, err := ledger.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	// An agent may have put a file in the place of its pipe since the first look.
	if info, err := f.Stat(); err != nil || info.IsDir() || info.Mode().IsRegular() && !trust.IsDescriptor(name) {
		return nil, nil, nolink.ErrSpecial
	}
	data, err := io.ReadAll(io.LimitReader(f, policies.MaxSize+1))
	return data, nil, err
}

func (c *capture) readPolicy() (err error) {
	var source *spec.Source
	c.Sources.Default = existingDefaultPolicy()
	switch {
	case c.spec.Policy != "":
		c.Policy, source, err = c.openOverDefault(c.spec.Policy)
	case c.spec.RulesText != "":
		if c.Policy, err = c.readDefaultPolicy(); err == nil {
			c.Policy, err = c.Policy.Extend("the policy", []byte(c.spec.RulesText))
		}
	case c.spec.Rules != nil:
		c.Policy = *c.spec.Rules
	default:
		c.Policy, err = c.readDefaultPolicy()
		c.Sources.Policy = c.Sources.Default
	}
	c.Sources.Given = c.Policy
	if err != nil || source == nil {
		return err
	}
	c.claimPolicy(*source, c.Policy)
	c.claims.all[len(c.claims.all)-1].base = c.claims.base
	c.Sources.Policy, err = filepath.Abs(c.spec.Policy)
	return err
}

func (c *capture) claimPolicy(source spec.Source, p policies.Policy) {
	c.claim(claim{kind: policyClaim, file: source.Path, sources: []spec.Source{source}, grants: spec.Grants{Policy: p}})
}

func (c *capture) readBudget() (err error) {
	identity := c.Identity
	if identity == "" {
		identity = c.state.Agent(c.Name).Identity()
	}
	c.Sources.Budget = filepath.Join(identity, policies.BudgetFile)
	c.Policy, err = withBudget(c.Sources, c.Policy)
	return err
}

// readSources returns the policy that the files now ask for.
func readSources(s spec.Sources, ledger trust.Ledger) (policies.Policy, error) {
	if s.Policy == "" {
		return withBudget(s, s.Given)
	}
	data, _, err := ledger.Read(s.Policy, spec.OpaqueSource)
	if err == nil && textfile.Empty(data) && len(s.Given.Diff(policies.Default())) > 0 {
		err = errors.New("it is empty") // an editor may be half-way through saving it
	}
	if err != nil {
		return policies.Policy{}, fmt.Errorf("cannot read the policy %s: %w", s.Policy, err)
	}
	p, err := policies.Parse(s.Policy, data)
	if err == nil && p.Extends == policies.UserDefault {
		var base policies.Policy
		if base, _, err = openDefaultPolicy(ledger, s.Default); err == nil {
			p, err = base.Extend(s.Policy, data)
		}
	}
	if err != nil {
		return p, err
	} else if s.Capped {
		p = p.Tighter(s.Given)
	}
	return withBudget(s, p)
}

// withBudget narrows a policy by the launch's caps and the identity's budget.
func withBudget(s spec.Sources, p policies.Policy) (policies.Policy, error) {
	p.Budget = s.Caps.Limit(p.Budget)
	data, _, err := trust.Ledger{}.Read(s.Budget, spec.OpaqueSource) // no agent can reach an identity
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return p, nil
	} else if err != nil {
		return p, fmt.Errorf("cannot read the budget %s: %w", s.Budget, err)
	}
	budget, err := policies.ParseBudget(s.Budget, data)
	p.Budget = p.Budget.Tighter(budget)
	return p, err
}
