package confine

import (
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/model/spec"
)

// pins returns the writable directories above each read-only, hidden or guarded path. A mount point cannot be
// renamed, so mounting those directories on themselves keeps the agent from moving the path aside.
func pins(v spec.View) (dirs []string) {
	for _, path := range slices.Concat(v.Read, v.Hide, v.Guarded()) {
		for dir := filepath.Dir(path); spec.Under(dir, v.Write); dir = filepath.Dir(dir) {
			if !slices.Contains(dirs, dir) && !slices.Contains(v.Write, dir) && v.Writable(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
