package cliconfig

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// Places returns where the harness would look for its set-up in this process's environment, by the path that each
// place has in an agent's home.
func Places(p profile.Profile, home string) map[string]string {
	places := map[string]string{}
	for inside, moved := range p.Config.Places {
		places[inside] = filepath.Join(home, inside)
		variable, rest, _ := strings.Cut(strings.TrimPrefix(moved, "$"), "/")
		dir := os.Getenv(variable)
		if under, ok := strings.CutPrefix(dir, "~/"); ok {
			dir = filepath.Join(home, under)
		}
		if filepath.IsAbs(dir) {
			places[inside] = filepath.Join(dir, rest)
		}
	}
	return places
}

// Exists reports whether the user has the harness's own folder. Other places, such as ~/.agents, serve several.
func Exists(p profile.Profile, home string) bool {
	for place, path := range Places(p, home) {
		if p.Config.Places[place] != "" && fspath.Exists(path) {
			return true
		}
	}
	return false
}

// Sources returns the user's paths that a profile would read.
func Sources(p profile.Profile, home string) (paths []string) {
	r := reader{places: Places(p, home)}
	for _, inside := range p.Config.Paths() {
		paths = append(paths, r.onHost(inside))
	}
	return paths
}

// Read returns what a launch gets of the user's set-up, and what it does not. env and homeInside are the agent's
// variables and home. A file that cannot be used is left out, and is no error.
func Read(
	r spec.Resolved, state statedir.Dir, env map[string]string, homeInside string,
) (harness.UserConfig, []spec.LeftOut) {
	if len(r.CLIConfig) == 0 || !slices.Contains(r.Built.CLIConfig, r.Harness.Name) {
		return harness.UserConfig{}, nil
	}
	rd := newReader(r.Harness, r.CLIConfig, r.Home, state)
	rd.agent = &agent{Grants: r.Grants, env: env}
	rd.homeInside = homeInside
	rd.read()
	return rd.config, rd.found.LeftOut
}

// agent is the launch that the set-up is read for.
type agent struct {
	spec.Grants
	env map[string]string
}

// A reader goes through one harness's set-up.
type reader struct {
	profile profile.Profile
	places  map[string]string
	home    string
	state   string
	ledger  trust.Ledger
	// private are the real paths that nothing which comes along may hold.
	private []string
	// agent is nil in a survey, which assumes a policy that grants whatever the set-up needs.
	agent      *agent
	homeInside string

	config harness.UserConfig
	found  Found
	// taken has the paths in the agent's home that are accounted for.
	taken    map[string]bool
	total    size
	hooksOff bool
}

func newReader(p profile.Profile, places map[string]string, home string, state statedir.Dir) *reader {
	private := []string{fspath.Real(home), fspath.Real(string(state))}
	for _, path := range places {
		private = append(private, fspath.Real(path))
	}
	return &reader{
		profile: p, places: places, home: home, private: private,
		state: fspath.Real(string(state)), ledger: trust.Of(state),
		config: harness.UserConfig{Settings: map[string]object{}},
		found:  Found{Harness: p.Name, Credentials: map[string]policies.Credential{}},
		taken:  map[string]bool{},
	}
}

func (r *reader) read() {
	c := r.profile.Config
	for _, inside := range slices.Sorted(maps.Keys(c.Skip)) {
		r.taken[inside] = true
		if path := r.onHost(inside); fspath.Exists(path) && c.Skip[inside] != "" {
			r.leave(r.name(path), c.Skip[inside], "")
		}
	}
	for _, inside := range c.Instructions {
		r.takeListed(inside, true)
	}
	for _, inside := range c.Files {
		r.takeListed(inside, false)
	}
	for _, inside := range c.Shared {
		if path := r.onHost(inside); fspath.Exists(path) && r.share(path, inside) {
			r.found.Carried = append(r.found.Carried, r.name(path))
		}
	}
	for _, file := range c.Settings {
		r.takeSettings(file)
	}
	if r.hooksOff {
		for _, settings := range r.config.Settings {
			delete(settings, "hooks")
		}
	}
}

// onHost returns where the user has what belongs at a path in the agent's home, or "".
func (r *reader) onHost(inside string) string {
	for place, path := range r.places {
		if rest, ok := below(inside, place); ok {
			return filepath.Join(path, rest)
		}
	}
	return ""
}

// inHome is the reverse of onHost.
func (r *reader) inHome(path string) string {
	for _, place := range slices.Backward(slices.Sorted(maps.Keys(r.places))) {
		if rest, ok := below(path, r.places[place]); ok {
			return filepath.Join(place, rest)
		}
	}
	return ""
}

func below(path, dir string) (rest string, ok bool) {
	if path == dir {
		return "", true
	}
	return strings.CutPrefix(path, dir+"/")
}

// name spells a path as the user would.
func (r *reader) name(path string) string { return spec.FromHome(path, r.home) }

// expand returns the path on the host that a word names, with dir for a relative one.
func (r *reader) expand(word, dir string) string {
	for _, home := range []string{"~/", "$HOME/", "${HOME}/", `"$HOME"/`} {
		if rest, ok := strings.CutPrefix(word, home); ok {
			return filepath.Join(r.home, rest)
		}
	}
	if filepath.IsAbs(word) {
		return filepath.Clean(word)
	}
	return filepath.Join(dir, word)
}

func (r *reader) leave(subject, reason, fix string) {
	thing := spec.LeftOut{Kind: spec.LeftOutConfig, Subject: redact.Tokens(subject), Reason: reason, Fix: fix}
	if !slices.ContainsFunc(r.found.LeftOut, thing.Same) {
		r.found.LeftOut = append(r.found.LeftOut, thing)
	}
}

func addNew[T comparable](list *[]T, entry T) {
	if !slices.Contains(*list, entry) {
		*list = append(*list, entry)
	}
}
