package server

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/model/api"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
)

// vacancy refuses an order for a name whose last run forbids it. A live run that
// may be just what was ordered is left to twin. The caller holds mu.
func (o order) vacancy(last *tracked) error {
	if last == nil {
		return nil
	}
	st := last.status()
	if signal := st.StoppedBy(); signal != "" && o.created.Declared {
		return hint.With(fmt.Errorf("the hub has stopped %s (%s)", st.Name, signal), "only belay restart %s brings it back", st.Name)
	}
	if !last.settled && !o.mayShare(last) {
		return api.NameInUseError(st)
	}
	if st.Manager != "" {
		return hint.With(fmt.Errorf("the agent %s was started by %s, which could have left anything in its home and memory", st.Name, st.Manager),
			"choose another name, or first forget it with belay rm %s", st.Name)
	}
	return nil
}

// mayShare reports whether an order is for the same singleton as a run, or the same seat of a team.
func (o order) mayShare(t *tracked) bool {
	want, have := o.recipe.Origin, t.recipe.Origin
	return want.Singleton != "" && want.Singleton == have.Singleton || o.created.Declared && want.Team == have.Team && o.recipe.Name == t.recipe.Name
}

// twin returns the live run that stands for an order, if there is one, and
// refuses an order that contradicts it. For a singleton the caller holds singletons.
func (s *server) twin(o order) (*tracked, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.current() {
		st := t.status()
		due := !st.RestartAt.IsZero() && st.Name != o.recipe.Name
		if t.settled && !due || !o.mayShare(t) {
			continue
		}
		why := "it is " + string(st.State)
		differs := o.recipe.Differences(t.recipe)
		switch {
		case len(differs) > 0:
			why = "it differs in " + strings.Join(differs, ", ")
		case due:
			why = "it is about to restart"
		case !o.shares || st.State != lifecycle.Starting && !st.State.Booted() || st.State == lifecycle.Stalled:
		default:
			return t, nil
		}
		if o.recipe.Origin.Singleton == "" {
			return nil, api.NameInUseError(st)
		}
		return nil, hint.With(fmt.Errorf("the singleton %s already runs as %s, and %s", o.recipe.Origin.Singleton, st.Name, why),
			"use that agent, or end it with belay stop %s", st.Name)
	}
	return nil, nil
}
