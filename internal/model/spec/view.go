package spec

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// View is what an agent sees of the host's files. Its paths hold no symbolic
// link, and a launch fails if one has appeared since.
type View struct {
	// Dir is the working directory.
	Dir   string   `json:"dir"`
	Read  []string `json:"read"`
	Write []string `json:"write"`
	// Scratch are the host's folders, such as /tmp, that a relaxed policy lets the agent write at level landlock.
	Scratch []string `json:"scratch,omitempty"`
	// Links lead to those paths from the names by which they were given.
	Links map[string]string `json:"links,omitempty"`
	// Hide are private paths that lie inside the others.
	Hide []string `json:"hide,omitempty"`
	// HidePatterns hide more at each start. StandIns are the files among those that git tracks.
	HidePatterns []HidePattern `json:"hide_patterns,omitempty"`
	StandIns     []string      `json:"stand_ins,omitempty"`
	// Guards protect git's hooks and config. Unguarded means that some of those could not be protected.
	Guards    []Guard `json:"guards,omitempty"`
	Unguarded bool    `json:"unguarded,omitempty"`
	// Caches lie outside the write paths.
	Caches []Cache `json:"caches,omitempty"`
	// HomeFiles are written to the private home at each start.
	HomeFiles map[string]string `json:"home_files,omitempty"`
	// HomeLinks are made in the private home at each start. Each leads from a name there to a path of the view.
	HomeLinks map[string]string `json:"home_links,omitempty"`
	// HomeOwn are names in the private home that, like those of HomeFiles, no link may replace.
	HomeOwn []string `json:"home_own,omitempty"`
	// Optional are those read paths, such as a tool's, that a later start goes without if they are gone.
	Optional []string `json:"optional,omitempty"`
	Git      Git      `json:"git,omitzero"`
}

// Protect adds the guards that the agent could otherwise write, and one for each link on the way to them.
func (v *View) Protect(guards []Guard) {
	var resolved []Guard
	for _, g := range guards {
		links := map[string]string{}
		g.Path, _ = fspath.Resolve(g.Path, links)
		if g.Path != "" {
			resolved = append(resolved, g)
		}
		for link := range links {
			resolved = append(resolved, Guard{Path: link})
		}
	}
	slices.SortStableFunc(resolved, func(a, b Guard) int { return strings.Compare(a.Path, b.Path) })
	for _, g := range resolved {
		if slices.Contains(v.Write, g.Path) {
			v.Unguarded = true
		} else if v.Writable(g.Path) {
			v.Guards = append(v.Guards, g)
		}
	}
}

// Writable reports whether, at level full, the agent can write a path with no links.
func (v View) Writable(path string) bool {
	return len(Nearest(path, v.Write)) > len(Nearest(path, slices.Concat(v.Read, v.Hide, v.Guarded())))
}

// MayWrite returns the paths that the agent may write at some level.
func (v View) MayWrite() []string { return slices.Concat(v.Write, v.Scratch) }

// Guarded returns the paths of the guards.
func (v View) Guarded() (paths []string) {
	for _, g := range v.Guards {
		paths = append(paths, g.Path)
	}
	return paths
}

// Shows reports whether a path with no links lies in a read or write path.
func (v View) Shows(path string) bool { return Under(path, v.Read) || Under(path, v.Write) }

// Exposes reports whether the view shows a path and does not hide it.
func (v View) Exposes(path string) bool {
	return len(Nearest(path, slices.Concat(v.Read, v.Write))) > len(Nearest(path, v.Hide)) &&
		v.HiddenBy(path) == ""
}

// A Guard is a path inside a writable one that level full keeps read-only, and keeps from being moved. Only an
// existing path can be guarded, so a missing one is created: as a directory, or as a file that holds Stub and
// is removed after the run.
type Guard struct {
	Path string `json:"path"`
	Dir  bool   `json:"dir,omitempty"`
	Stub string `json:"stub,omitempty"`
}

// Nearest returns the deepest of dirs that holds path, or "".
func Nearest(path string, dirs []string) (found string) {
	for _, dir := range dirs {
		if len(dir) > len(found) && fspath.Within(path, dir) {
			found = dir
		}
	}
	return found
}

// Under reports whether path lies in one of dirs.
func Under(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Within(path, dir) })
}
