package runlog

import (
	"fmt"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// LoadRecipe reads a run's recipe.
func LoadRecipe(r statedir.Run) (rec spec.Resolved, err error) {
	err = loadVersioned(r.Recipe(), &rec, &rec.Version)
	rec.HarnessName = rec.Harness.Name // an older belay did not store it
	return rec, err
}

func loadVersioned(path string, into any, found *int) error {
	if err := atomicfile.ReadJSON(path, into); err != nil {
		return err
	}
	if *found != spec.Version {
		return fmt.Errorf("%s has version %d, and this belay reads %d", path, *found, spec.Version)
	}
	return nil
}

// LoadSecrets reads an agent's secrets.
func LoadSecrets(a statedir.Agent) (s spec.Secrets, err error) {
	err = loadVersioned(a.Secrets(), &s, &s.Version)
	return s, err
}
