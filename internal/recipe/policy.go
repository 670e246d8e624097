package recipe

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/policies"
)

// Sources are the files that a policy comes from.
type Sources struct {
	// Policy is empty for a preset, or a pipe that cannot be read again. Given then stands in for it.
	Policy string          `json:"policy,omitempty"`
	Given  policies.Policy `json:"given"`
	// Capped means that the file is a manager's, and can only take from Given.
	Capped bool `json:"capped,omitempty"`
	// Budget is in the agent's identity, and need not exist.
	Budget string `json:"budget"`
}

// ReadPolicy reads a policy file, or returns the preset of that name. The
// preset wins, so that no file that an agent wrote can pass for it.
func ReadPolicy(name string) (policies.Policy, error) {
	if p, err := policies.Preset(name); err == nil {
		return p, nil
	}
	data, err := readFile(name, true)
	if err != nil {
		return policies.Policy{}, hint.With(fmt.Errorf("cannot read the policy %s: %w", name, err),
			"name a TOML file, or the preset %s or %s", policies.Workspace, policies.ReadOnly)
	}
	return policies.Parse(name, data)
}

// readFile reads a little past the limit on a policy. Unless asked to, it does
// not wait on a pipe, which an agent could have put in a file's place.
func readFile(path string, pipes bool) ([]byte, error) {
	flags := os.O_RDONLY | syscall.O_NOCTTY
	if !pipes {
		flags |= syscall.O_NONBLOCK
	}
	f, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.IsDir() || !pipes && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return io.ReadAll(io.LimitReader(f, policies.MaxSize+1))
}

func (c *capture) readPolicy() (err error) {
	if c.Policy = policies.Default(); c.spec.Policy != "" {
		c.Policy, err = ReadPolicy(c.spec.Policy)
	} else if c.spec.Rules != nil {
		c.Policy = *c.spec.Rules
	}
	c.Sources.Given = c.Policy
	_, notPreset := policies.Preset(c.spec.Policy)
	if info, missing := os.Stat(c.spec.Policy); err == nil && notPreset != nil && missing == nil && info.Mode().IsRegular() {
		c.Sources.Policy, err = filepath.Abs(c.spec.Policy)
	}
	return err
}

func (c *capture) readBudget() (err error) {
	if c.Sources.Budget = filepath.Join(c.Identity, policies.BudgetFile); c.Identity == "" {
		c.Sources.Budget = filepath.Join(c.state.Agent(c.Name).Identity(), policies.BudgetFile)
	}
	c.Policy, err = c.Sources.withBudget(c.Policy)
	return err
}

// Files lists them.
func (s Sources) Files() []string {
	if s.Policy == "" {
		return []string{s.Budget}
	}
	return []string{s.Policy, s.Budget}
}

// Read returns the policy that the files now ask for.
func (s Sources) Read() (policies.Policy, error) {
	if s.Policy == "" {
		return s.withBudget(s.Given)
	}
	data, err := readFile(s.Policy, false)
	if err == nil && len(bytes.TrimSpace(data)) == 0 && len(s.Given.Diff(policies.Default())) > 0 {
		err = errors.New("it is empty") // as it is half-way through many a save
	}
	if err != nil {
		return policies.Policy{}, fmt.Errorf("cannot read the policy %s: %w", s.Policy, err)
	}
	p, err := policies.Parse(s.Policy, data)
	if err != nil {
		return p, err
	} else if s.Capped {
		p = p.Tighter(s.Given)
	}
	return s.withBudget(p)
}

func (s Sources) withBudget(p policies.Policy) (policies.Policy, error) {
	data, err := readFile(s.Budget, false)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return p, nil
	} else if err != nil {
		return p, fmt.Errorf("cannot read the budget %s: %w", s.Budget, err)
	}
	budget, err := policies.ParseBudget(s.Budget, data)
	p.Budget = p.Budget.Tighter(budget)
	return p, err
}

// Acceptance is an operator's consent to what is wider: empty for none,
// AcceptAny, or the IDs, joined by commas, of the differences that the operator was shown.
type Acceptance string

// AcceptAny consents to whatever the files say by then.
const AcceptAny Acceptance = "any"

// ID names a difference.
func ID(wider []policies.Change) Acceptance {
	return Acceptance(fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, wider))))
}

// Covers reports whether the consent is for this difference.
func (a Acceptance) Covers(wider []policies.Change) bool {
	return len(wider) == 0 || a == AcceptAny || slices.Contains(strings.Split(string(a), ","), string(ID(wider)))
}
