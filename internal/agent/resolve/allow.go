package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/tomledit"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// AllowAlways adds a network rule to a run's policy file, or to the user's default policy if the run has none. It
// returns the file's real path. No later launch needs consent for that rule. It still does for any edit by an agent.
func AllowAlways(r spec.Resolved, dir statedir.Dir, rule policies.Rule) (file string, err error) {
	if r.Origin.Manager != "" {
		err := fmt.Errorf("cannot always allow %s: %s has its policy from %s", rule, r.Name, r.Origin.Manager)
		return "", hint.With(err, "leave out --always, or allow it for %s", r.Origin.Manager)
	}
	named := cmp.Or(r.Sources.Policy, DefaultPolicyPath())
	if named == "" {
		return "", fmt.Errorf("cannot always allow %s: %s has no policy file, and you have no home", rule, r.Name)
	}
	ledger := trust.Of(dir)
	file, err = ledger.Resolve(named)
	if err == nil {
		err = flock.With(filepath.Join(string(dir), "allow.lock"), func() error {
			if r.Sources.Policy == "" {
				if err := createPolicy(ledger, file); err != nil {
					return err
				}
			}
			if err := addRule(ledger, file, rule); err != nil {
				return err
			}
			return rememberRule(dir, file, rule)
		})
	}
	if err != nil {
		return "", hint.With(fmt.Errorf("cannot add %s to the policy %s: %w", rule, named, err),
			"%s", cmp.Or(hint.Of(err), "mend that file, or leave out --always"))
	}
	return file, nil
}

// createPolicy makes a file that gives the built-in default, unless there is a file already.
func createPolicy(ledger trust.Ledger, file string) error {
	if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return ledger.WriteFile(file, []byte("# The policy of every agent that is given none.\n"), 0o600)
}

// addRule writes the file in place. That keeps its mode and owner, and any read-only mount on it in a live sandbox.
func addRule(ledger trust.Ledger, file string, rule policies.Rule) error {
	before, data, source, err := openPolicy(ledger, file)
	if err != nil {
		return err
	} else if source == nil {
		return errors.New("it is not a regular file")
	} else if slices.Contains(before.Network.Allow, rule) {
		return nil
	}
	text, _ := tomledit.Append(string(data), "network.allow", rule.String(), "") // the check below covers a failure
	edited := []byte(text)
	after, err := policies.Parse(file, edited)
	if err != nil || !slices.Equal(before.Diff(after), []policies.Change{{Key: "network.allow", To: rule.String()}}) {
		return hint.With(cmp.Or(err, errors.New("its layout is unusual")), "add %q to [network] allow in it", rule)
	}
	// The write replaces the times that show an agent's edit, so the ledger notes that edit first.
	if err := ledger.Follow(*source); err != nil {
		return err
	}
	f, err := ledger.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	// The file is made longer first, so that a full disk changes nothing in it.
	if _, err := f.WriteAt(slices.Repeat([]byte(" "), len(edited)-len(data)), int64(len(data))); err != nil {
		return err
	}
	if _, err := f.WriteAt(edited, 0); err != nil {
		return err
	}
	return f.Sync()
}

// rememberRule adds a rule to what the last launch from a policy file was granted.
func rememberRule(dir statedir.Dir, file string, rule policies.Rule) error {
	path := recordPath(dir, policyClaim, file, "")
	m := grantRecord{File: file}
	if err := atomicfile.ReadJSON(path, &m); errors.Is(err, fs.ErrNotExist) {
		m.Grants.Policy = policies.Default() // what a file that has never been launched is held to
	} else if err != nil {
		return err
	}
	m.Grants.Policy = withRule(m.Grants.Policy, rule)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSON(path, m)
}

// AdoptRule returns inForce with a rule, if the run's policy files have that rule. It takes nothing else from them.
func AdoptRule(
	r spec.Resolved, ledger trust.Ledger, inForce policies.Policy, rule policies.Rule,
) (_ policies.Policy, ok bool) {
	wanted, err := readSources(r.Sources, ledger)
	if err != nil || r.Sources.Policy == "" || !slices.Contains(wanted.Network.Allow, rule) {
		return inForce, false
	}
	return withRule(inForce, rule), true
}

func withRule(p policies.Policy, rule policies.Rule) policies.Policy {
	if !slices.Contains(p.Network.Allow, rule) {
		p.Network.Allow = append(slices.Clip(p.Network.Allow), rule)
	}
	return p
}
