package confine

import (
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// Shareable returns the real name of a path that may be shown whole, with nothing in it hidden.
func Shareable(path string, private []Private) (string, error) {
	private = slices.Clone(private)
	for i, p := range private {
		private[i].Path = fspath.Real(p.Path)
		private[i].Hideable = false
	}
	return grant(&spec.View{Links: map[string]string{}}, path, private)
}
