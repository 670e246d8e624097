package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/base/tomledit"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// newPolicy is what a first run adds to.
const newPolicy = `# Your default policy. Every agent that is given no policy gets this one, and a project's policy can
# build on it with: extends = "default"
#
# Edit it freely, and check it with belay policy check FILE. belay setup only adds what it has not offered before.
# It holds no secret. A credential's command reads one from where your tool keeps it, outside the sandbox.

# tools, cli_config: the agent gets your settings for these, read at each launch and without their secrets.
# caches: the agent can read all of each, and what it writes there stays its own.
[sandbox]

[network]
`

// A Change is what a Proposal would add to the user's default policy.
type Change struct {
	Path string `json:"path"`
	// Added are the grants that are new. Declined are those that the user has removed since an earlier run.
	Added    []Grant        `json:"added"`
	Declined []Grant        `json:"declined"`
	LeftOut  []spec.LeftOut `json:"left_out"`
	Notes    []string       `json:"notes"`
	// Exists means that there was a policy already.
	Exists  bool `json:"exists"`
	Written bool `json:"written"`

	ledger        trust.Ledger
	before, after string
	// offered are the ids of the grants that this run and earlier ones have proposed.
	offered []string
}

// offeredFile lies beside the policy. It keeps a later run from putting back what the user has removed.
func (c *Change) offeredFile() string { return filepath.Join(filepath.Dir(c.Path), "setup.json") }

// Prepare works out the change to the policy at path. It writes nothing.
func Prepare(p Proposal, ledger trust.Ledger, path string) (*Change, error) {
	c := &Change{Path: path, ledger: ledger, Added: []Grant{}, Declined: []Grant{}}
	c.LeftOut = append([]spec.LeftOut{}, p.LeftOut...)
	c.Notes = append([]string{}, p.Notes...)
	var err error
	if c.before, err = c.read(); err != nil {
		return nil, err
	}
	c.Exists = !textfile.Empty([]byte(c.before))
	c.after = newPolicy
	if c.Exists {
		c.after = c.before
		_ = atomicfile.ReadJSON(c.offeredFile(), &c.offered) // the user may have written the policy alone
	}
	if _, err := policies.Parse(path, []byte(c.after)); err != nil {
		return nil, hint.With(fmt.Errorf("cannot add to your default policy: %w", err), "mend it, or remove it")
	}
	for _, group := range groups(p.Grants) {
		if err := c.add(group); err != nil {
			c.LeftOut = append(c.LeftOut, spec.LeftOut{Kind: spec.LeftOutConfig, Subject: group[0].Key, Reason: err.Error()})
		}
	}
	return c, nil
}

func (c *Change) read() (string, error) {
	if c.Path == "" {
		return "", hint.With(errors.New("cannot find your config folder"), "set HOME, or XDG_CONFIG_HOME to an absolute path")
	}
	data, source, err := c.ledger.Read(c.Path, spec.PolicySource)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("cannot read the policy %s: %w", c.Path, err)
	case source.Agents != nil && source.Agents.ID == source.Now.ID: // saving it would pass the edit off as the user's
		return "", hint.With(fmt.Errorf("cannot add to %s: an agent could have changed it", c.Path),
			"check it, and save it again while that agent is stopped")
	}
	return string(data), nil
}

// groups puts the grants of each credential together, since one is of no use without the others.
func groups(grants []Grant) (all [][]Grant) {
	for _, g := range grants {
		i := slices.IndexFunc(all, func(group []Grant) bool {
			return g.credential() != "" && group[0].credential() == g.credential()
		})
		if i < 0 {
			all = append(all, []Grant{g})
		} else {
			all[i] = append(all[i], g)
		}
	}
	return all
}

// add adds all that is new of a group to the text, or nothing.
func (c *Change) add(group []Grant) (err error) {
	text := c.after
	current, _ := policies.Parse(c.Path, []byte(text))
	name := strings.TrimPrefix(group[0].credential(), "credentials.")
	_, hasCredential := current.Credentials[name]
	wasOffered := slices.Contains(c.offered, group[0].id())
	switch {
	case name != "" && hasCredential && !wasOffered:
		return nil // the user wrote it
	case name != "" && !hasCredential && wasOffered:
		c.Declined = append(c.Declined, Grant{Key: "credentials", Value: name, Why: group[0].Why})
		return nil
	}
	var added []Grant
	for _, g := range group {
		next, err := apply(text, g)
		if err != nil {
			return err
		}
		switch {
		case next == text || !g.whole && !changes(current, next):
		case slices.Contains(c.offered, g.id()):
			c.Declined = append(c.Declined, g)
		case hasCredential && (g.whole || !tomledit.Has(text, g.Key)): // a new limit would take something away
		case hasCredential && len(current.Credentials[name].Methods) > 0 && !limits(group, "methods"),
			hasCredential && len(current.Credentials[name].Paths) > 0 && !limits(group, "paths"):
			return fmt.Errorf("%s needs more than its methods and paths allow: widen those, and add the host", g.Value)
		default:
			text = next
			added = append(added, g)
		}
	}
	if _, err = policies.Parse("the policy", []byte(text)); err != nil {
		return err
	}
	for _, g := range group {
		if !slices.Contains(c.offered, g.id()) {
			c.offered = append(c.offered, g.id())
		}
	}
	c.after, c.Added = text, append(c.Added, added...)
	return nil
}

func limits(group []Grant, key string) bool {
	return slices.ContainsFunc(group, func(g Grant) bool { return g.Key == g.credential()+"."+key })
}

func apply(text string, g Grant) (string, error) {
	if g.whole {
		return tomledit.Add(text, g.Key, g.Value, g.Why)
	}
	return tomledit.Append(text, g.Key, g.Value, g.Why)
}

// changes reports whether a text allows more than a policy does. A credential is not valid until it is whole.
func changes(current policies.Policy, text string) bool {
	next, err := policies.Parse("the policy", []byte(text))
	return err != nil || len(current.Wider(next)) > 0
}

// Needed reports whether there is anything to write.
func (c *Change) Needed() bool { return c.after != c.before }

// Write saves the policy. If that is a link, as into a repository of dotfiles, it stays one.
func (c *Change) Write() error {
	if now, err := c.read(); err != nil {
		return err
	} else if now != c.before {
		return hint.With(fmt.Errorf("cannot write %s: it has changed meanwhile", c.Path), "run belay setup again")
	}
	real, err := c.ledger.Resolve(c.Path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(real), 0o700)
	}
	if err == nil {
		err = atomicfile.WriteDurably(real, []byte(c.after))
	}
	if err == nil {
		err = atomicfile.WriteJSON(c.offeredFile(), c.offered)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", c.Path, err)
	}
	c.Written = true
	return nil
}
