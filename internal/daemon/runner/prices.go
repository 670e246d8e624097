package runner

import (
	"log/slog"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/daemon/runs"
)

// withCurrentPrices gives a run that starts with no client the user's prices as they are now. Otherwise a price that
// the user adds would never reach the items that wait. A file that is broken, or that needs consent, changes nothing.
func (rn *Runner) withCurrentPrices(decide decider) decider {
	return func(last *runs.Run) (launchRequest, error) {
		q, err := decide(last)
		if err != nil || rn.Pods != nil {
			return q, err
		}
		if q.recipe, err = resolve.RereadPrices(q.recipe, rn.Dir); err != nil {
			slog.Warn("cannot take the present prices", "agent", q.recipe.Name, "err", err)
		}
		return q, nil
	}
}

// A decider says what to launch after the last run of a name, which may be nil.
type decider = func(last *runs.Run) (launchRequest, error)
