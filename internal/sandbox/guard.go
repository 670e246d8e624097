package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fspath"
)

// A Guard is a path inside a write path that level full keeps read-only and in
// its place. Only what exists can be held, so a missing one is made: as a
// directory, or for the length of the run as a file that holds Stub.
type Guard struct {
	Path string `json:"path"`
	Dir  bool   `json:"dir,omitempty"`
	Stub string `json:"stub,omitempty"`
}

// Protect adds the guards that the agent could otherwise write, and one for each link on the way to them.
func (v *View) Protect(guards []Guard) {
	var resolved []Guard
	for _, g := range guards {
		links := map[string]string{}
		if g.Path, _ = fspath.Resolve(g.Path, links); g.Path != "" {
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
	return len(nearest(path, v.Write)) > len(nearest(path, slices.Concat(v.Read, v.Hide, v.guarded())))
}

func (v View) guarded() (paths []string) {
	for _, g := range v.Guards {
		paths = append(paths, g.Path)
	}
	return paths
}

// pins are the writable directories above each exception. A mount point cannot
// be renamed, so mounting them on themselves keeps the exception from being moved aside.
func (v View) pins() (dirs []string) {
	for _, path := range slices.Concat(v.Read, v.Hide, v.guarded()) {
		for dir := filepath.Dir(path); under(dir, v.Write); dir = filepath.Dir(dir) {
			if !slices.Contains(dirs, dir) && !slices.Contains(v.Write, dir) && v.Writable(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// nearest returns the deepest of dirs that holds path, or "".
func nearest(path string, dirs []string) (found string) {
	for _, dir := range dirs {
		if len(dir) > len(found) && fspath.Within(path, dir) {
			found = dir
		}
	}
	return found
}
