package keeper

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/toolfiles"
	"github.com/belay/belay/policies"
)

// takeBaseline notes how the agent's files stand before it starts.
func (k *keeper) takeBaseline(serving context.Context) (err error) {
	view := k.recipe.View
	store := git.Store(k.dir.Agent().State().Repos())
	checkout, _ := git.Locate(view.Dir)
	k.baseline = git.Take(view)
	if checkout.Top != "" || len(k.baseline.Paths) > 0 {
		k.journal.RecordOrLog(run.Baseline{Fingerprint: k.baseline, Head: checkout.Head, Branch: checkout.Branch})
	}
	k.leaveRepos, err = store.Admit(view)
	if err != nil {
		return err
	}
	k.phase = admitted
	if err := k.takeOutset(); err != nil {
		return err
	}
	unconfined := k.box.Report.Level == policies.None
	survey := git.TakeSurvey(view, k.recipe.Scope, unconfined)
	survey.Store = store
	if err := survey.Save(k.dir.Survey()); err != nil {
		return err
	}
	tools := toolfiles.Take(serving, toolfiles.AreaOf(view, unconfined))
	if err := toolfiles.Save(k.dir, tools); err != nil || tools.Finished() {
		return err
	}
	k.services.Go(func() { k.finishToolFiles(serving, tools) })
	return nil
}

// finishToolFiles reads the rest of a large tree, once the launch no longer needs the processor.
func (k *keeper) finishToolFiles(serving context.Context, tools *toolfiles.Baseline) {
	select {
	case <-k.running:
	case <-serving.Done():
		return
	}
	defer proc.TrimSoon()
	tools.Finish(serving)
	if err := toolfiles.Save(k.dir, tools); err != nil {
		slog.Warn("cannot save the baseline of tool files", "err", err)
	}
}

// noteChanges adds to a run's end what has changed since takeBaseline.
func (k *keeper) noteChanges(end *run.Ended) {
	toolfiles.NoteChanges(end, k.dir, k.journal.Facts(), k.baseline, k.recipe.View, k.secrets.Redact)
}

// takeOutset serves belay wake, which looks only at an agent's latest run, and only at one with a pane.
func (k *keeper) takeOutset() error {
	_ = os.Remove(k.dir.Agent().Run(k.dir.Generation() - 1).StartingTree())
	if !k.driver.Capabilities().Screen {
		return nil
	}
	if err := git.RecordStartingTree(k.recipe.View.Dir).Save(k.dir.StartingTree()); err != nil {
		return fmt.Errorf("cannot note the files that git tracks: %w", err)
	}
	return nil
}
