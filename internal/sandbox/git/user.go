package git

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// systemConfig is in every sandbox, so git reads it there by itself.
const systemConfig = "/etc/gitconfig"

// User says where an operator's own git settings are.
type User struct {
	Home string
	// Configs are the config files of the system and the user, lowest priority first.
	Configs []string
	// Ignore and Attributes are the files that git uses if no setting names one.
	Ignore, Attributes string
	// Store tells what the operator put in a repository from what an agent did. Ledger does that for other files.
	Store  Store
	Ledger trust.Ledger
	// SSHAgent means that the agent is lent an ssh agent, and so can sign with an ssh key.
	SSHAgent bool
	// HasLogin, if set, reports whether the agent gets a credential for an HTTP remote.
	HasLogin func(remote *url.URL) bool
	// Network is what the agent may reach.
	Network policies.Network
	// Hide are the policy's patterns. An agent cannot have a file that they cover copied by naming it in a setting.
	Hide []spec.HidePattern
	// Ceiling, if set, is a view that the settings may not go beyond.
	Ceiling *spec.View
	// Cloned means that the agent will get a clone in place of its directory's repository. That repository is then
	// neither shared nor guarded, and the settings are those which the user has in it.
	Cloned bool

	// noSystem means that the user's git does not read systemConfig.
	noSystem bool
	// fromVariables are the settings in GIT_CONFIG_COUNT, which outrank those of a repository.
	fromVariables []setting
}

// Operator finds the caller's settings as git would.
func Operator(home string) User {
	xdg := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "git")
	u := User{Home: home, Ignore: xdg + "/ignore", Attributes: xdg + "/attributes", fromVariables: settingsInVariables()}
	add := func(path string) {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			u.Configs = append(u.Configs, absolute)
		}
	}
	if !(setting{value: os.Getenv("GIT_CONFIG_NOSYSTEM")}).on() {
		add(cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), systemConfig))
	}
	u.noSystem = !slices.Contains(u.Configs, systemConfig)
	if global, set := os.LookupEnv("GIT_CONFIG_GLOBAL"); set {
		add(global)
	} else {
		add(xdg + "/config")
		add(home + "/.gitconfig")
	}
	return u
}

func settingsInVariables() (all []setting) {
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	for i := range min(count, maxEntries) {
		n := strconv.Itoa(i)
		given := setting{key: os.Getenv("GIT_CONFIG_KEY_" + n), value: os.Getenv("GIT_CONFIG_VALUE_" + n)}
		// Reading it back spells the key as git does, and drops one that git would refuse.
		read, sound := parseConfig(formatConfig([]setting{given}))
		if sound && len(read) == 2 && strings.EqualFold(read[1].key, given.key) {
			all = append(all, read[1].setting)
		}
	}
	return all
}

// An entry is a setting, and how git comes to read it.
type entry struct {
	setting
	origin
	// included are the entries of the file that an include names.
	included []entry
}

// An origin describes the file that holds a setting.
type origin struct {
	file string
	// planted means that an agent could have written the file, or one that includes it.
	planted bool
	applies likelihood
}

// A likelihood says whether a setting applies in the agent's directory.
type likelihood int

const (
	elsewhere likelihood = iota
	// sometimes is on some branch, or in a repository below the directory.
	sometimes
	always
)

// A reader reads config files and those that they include.
type reader struct {
	User
	repo repository
	view spec.View
	// remotes are the URLs of the repository's remotes.
	remotes []string
	opened  int
	// refused are the files that were not read, because an agent could have named them.
	refused []string
}

// readNamed returns the content of a file that a setting names. An agent may have pointed the setting, or a link,
// at a private file, so such a file is read only if the agent can read it anyway.
func (r *reader) readNamed(path string, namer origin) (text string, changed, ok bool) {
	data, source, err := r.Ledger.Read(path, spec.OpaqueSource)
	switch {
	case errors.Is(err, trust.ErrPlanted), namer.planted && !r.view.Exposes(fspath.Real(path)):
		r.refused = append(r.refused, path)
		return "", false, false
	case err != nil || len(data) > maxText:
		return "", false, false
	}
	return string(data), source.Agents != nil, true
}

// read returns the entries of a config file.
func (r *reader) read(path string, namer origin) []entry {
	r.opened++
	if r.opened > maxConfigs {
		return nil
	}
	text, changed, _ := r.readNamed(path, namer)
	from := origin{file: path, planted: namer.planted || changed, applies: namer.applies}
	return r.follow(slices.Collect(settings(text)), from)
}

// follow turns settings into entries. It replaces a plain include with what it includes, and drops a conditional
// one that cannot apply in the sandbox.
func (r *reader) follow(all []setting, from origin) (entries []entry) {
	for _, s := range all {
		if !isInclude(s.key) {
			entries = append(entries, entry{setting: s, origin: from})
			continue
		}
		path := fspath.From(filepath.Dir(from.file), expandHome(s.value, r.Home))
		section, text, _ := s.split()
		if section == "include" {
			entries = append(entries, r.read(path, from)...)
			continue
		}
		c := parseCondition(text, from.file, r.Home)
		if r.Cloned && c.holdsFor(r.repo.gitDir) { // it would not hold for the clone's own path
			entries = append(entries, r.read(path, from)...)
			continue
		}
		if !c.possibleIn(r.view) && !c.holdsFor(r.repo.gitDir) {
			continue
		}
		inner := from
		inner.applies = min(from.applies, r.likelihood(c))
		s.key = "includeif." + c.String() + ".path"
		entries = append(entries, entry{setting: s, origin: from, included: r.read(path, inner)})
	}
	return entries
}

func (r *reader) likelihood(c condition) likelihood {
	switch {
	case r.repo.gitDir == "" || c.kind == onBranch:
		return sometimes
	case c.holdsFor(r.repo.gitDir), c.kind == hasRemote && slices.ContainsFunc(r.remotes, c.matches):
		return always
	}
	return elsewhere
}

// applying returns the entries that can apply in the agent's directory, in git's order, with no includes.
func applying(entries []entry) (flat []entry) {
	for _, e := range entries {
		if isInclude(e.key) {
			flat = append(flat, applying(e.included)...)
		} else if e.applies != elsewhere {
			flat = append(flat, e)
		}
	}
	return flat
}

// expandHome expands a leading "~/".
func expandHome(path, home string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return home + "/" + rest
	}
	return path
}
