package recipe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/fspath"
)

// overlayClone is Overlay for the keys of a clone. A later file or a flag may still ask for the clone itself.
func (r *Recipe) overlayClone(b Body, at conf.Place, dir string) error {
	if b.Setup != "" {
		if err := r.vetCheck(b.Setup); err != nil {
			return at.At("setup").Wrong(err)
		}
		r.Setup, r.setupDir = b.Setup, dir
	}
	r.Clone = r.Clone || b.Clone
	r.Base = cmp.Or(strings.TrimSpace(b.Base), r.Base)
	r.Copy = slices.Concat(r.Copy, b.Copy)
	return nil
}

// pathValue returns the value of an argument of the type path. For a clone, a path in the agent's directory is
// relative, so that it means the clone's file.
func (r Recipe) pathValue(dir, given string) string {
	path := Path(dir, given)
	if r.Clone && dir != "." && fspath.Within(path, dir) {
		return "." + path[len(dir):]
	}
	return path
}
