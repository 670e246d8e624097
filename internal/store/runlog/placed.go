package runlog

import (
	"errors"
	"io/fs"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// LoadOwnRecipe is LoadRecipe, but for a run in a pod it returns the controller's own settings, and not the pod's.
// Only their paths and their check can be trusted outside that pod.
func LoadOwnRecipe(r statedir.Run) (spec.Resolved, error) {
	var placed struct {
		Recipe spec.Resolved `json:"recipe"`
	}
	err := atomicfile.ReadJSON(r.Placement(), &placed)
	if errors.Is(err, fs.ErrNotExist) {
		return LoadRecipe(r)
	}
	return placed.Recipe, err
}
