package why

import (
	"slices"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// NewsAtEnd is News for the settings that only a run's keeper knows about: the changes that stayed in the agent's copy
// of git's config, and a tool's config that its level made unreadable.
func NewsAtEnd(dir statedir.Run) string {
	e, err := load(dir, true)
	if err != nil {
		return ""
	}
	r := e.Resolved
	r.LeftOut = slices.DeleteFunc(r.LeftOut, func(l spec.LeftOut) bool {
		return l.Kind != spec.LeftOutGit && l.Kind != spec.LeftOutConfig
	})
	return News(dir.Agent().State(), r)
}
