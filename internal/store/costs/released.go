package costs

import (
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

// Unbooked passes on the tokens of an agent's runs whose keepers were too old to keep a Book. They have no model and
// no cost. A damaged trace gives what can be read of it.
func Unbooked(agent statedir.Agent, since time.Time, each func(Entry)) error {
	runs, err := agent.Runs()
	for _, dir := range runs {
		// Only a belay that keeps a Book names the file of prices, so the long traces of its runs need not be read.
		if recipe, err := runlog.LoadRecipe(dir); err == nil && recipe.Sources.Prices != "" {
			continue
		}
		var before run.Charge
		_, _ = runlog.Replay(dir, func(r trace.Record, _ run.Event, f *run.Facts) {
			for _, sum := range f.Spent() {
				if !sum.Unitemized || sum == before {
					continue
				}
				more := run.Charge{Input: sum.Input - before.Input, Output: sum.Output - before.Output, Unitemized: true}
				before = sum
				if !r.Time.Before(since) {
					each(Entry{Time: r.Time, Agent: f.Name, RunID: f.RunID, Team: f.Team, Charges: run.Spend{more}})
				}
			}
		})
	}
	return err
}
