package why

import (
	"slices"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// GitNewsOfRun is News for the changes that a run made only to its own copy of git's config.
func GitNewsOfRun(dir statedir.Run) string {
	e, err := load(dir, true)
	if err != nil {
		return ""
	}
	r := e.Resolved
	r.LeftOut = slices.DeleteFunc(r.LeftOut, func(l spec.LeftOut) bool { return l.Kind != spec.LeftOutGit })
	return News(dir.Agent().State(), r)
}
