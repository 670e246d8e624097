package keeper

import (
	"fmt"
	"os"

	"github.com/belay/belay/internal/repo"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/policies"
)

// takeBaseline notes how the agent's files stand before it starts.
func (k *keeper) takeBaseline() (err error) {
	view, store := k.recipe.View, repo.Store(k.dir.Agent().State().Repos())
	checkout, _ := repo.Locate(view.Dir)
	k.baseline = repo.Take(view)
	if checkout.Top != "" || len(k.baseline.Paths) > 0 {
		k.journal.Note(run.Baseline{Fingerprint: k.baseline, Head: checkout.Head, Branch: checkout.Branch})
	}
	k.leaveRepos, err = store.Admit(view)
	if err != nil {
		return err
	}
	if err := k.takeOutset(); err != nil {
		return err
	}
	survey := repo.TakeSurvey(view, k.recipe.Scope, k.box.Report.Level == policies.None)
	survey.Store = store
	return survey.Save(k.dir.Survey())
}

// takeOutset serves belay wake, which looks only at an agent's latest run, and only at one with a pane.
func (k *keeper) takeOutset() error {
	_ = os.Remove(k.dir.Agent().Run(k.dir.Generation() - 1).Outset())
	if !k.journal.Facts().Governed {
		return nil
	}
	if err := repo.TakeOutset(k.recipe.View.Dir).Save(k.dir.Outset()); err != nil {
		return fmt.Errorf("cannot note the files that git tracks: %w", err)
	}
	return nil
}
