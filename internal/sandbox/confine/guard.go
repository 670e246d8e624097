package confine

import (
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/model/spec"
)

// pins are the writable directories above each exception. A mount point cannot
// be renamed, so mounting them on themselves keeps the exception from being moved aside.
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
