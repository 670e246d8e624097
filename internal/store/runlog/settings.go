package runlog

import (
	"fmt"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// LoadRecipe reads a run's launch settings from its recipe.json.
func LoadRecipe(r statedir.Run) (settings spec.Resolved, err error) {
	err = loadVersioned(r.Recipe(), &settings, &settings.Version)
	settings.HarnessName = settings.Harness.Name // an older belay did not store it
	return settings, err
}

// LoadSecrets reads an agent's secrets.
func LoadSecrets(a statedir.Agent) (s spec.Secrets, err error) {
	err = loadVersioned(a.Secrets(), &s, &s.Version)
	return s, err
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
