package keeper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/check"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/statedir"
)

// openClone makes and sets up the agent's clone, unless it has one already or needs none.
func (k *keeper) openClone(ctx context.Context) error {
	c := k.recipe.Clone
	if c == nil {
		return nil
	}
	if _, err := clone.Load(*c); !errors.Is(err, fs.ErrNotExist) {
		if err != nil {
			return err
		}
		return clone.Prepare(ctx, k.setupConfig())
	}
	defer proc.TrimSoon()
	store := git.Store(k.dir.Agent().State().Repos())
	var notes sync.WaitGroup
	notes.Go(func() { k.noteUncommitted(ctx, store) })
	defer notes.Wait()
	start, err := startCommit(ctx, k.dir.Agent().State(), *c)
	if err != nil {
		return err
	}
	options := clone.Options{Start: start, Hides: len(k.recipe.View.StandIns) > 0}
	if err := clone.Make(ctx, store, *c, options); err != nil {
		return err
	}
	notes.Wait() // below level full, closing a sandbox ends the keeper's other children
	if err := clone.Prepare(ctx, k.setupConfig()); err != nil {
		return err
	}
	if program := k.recipe.Program; fspath.Within(program, c.Path) && !fspath.Exists(program) {
		return hint.With(fmt.Errorf("cannot run %s: the clone has no such file", k.recipe.Command[0]),
			"commit it, bring it with --copy, or give its full path")
	}
	record, err := clone.Load(*c)
	for _, path := range record.EmptySubmodules[:min(len(record.EmptySubmodules), maxNotes)] {
		k.journal.RecordOrLog(run.LeftOut{
			Kind: spec.LeftOutGit, Subject: "the submodule " + scrub.Line(path, 200), Public: true,
			Reason: "your repository has no copy of it at this commit, so its folder in the clone is empty",
			Fix:    "run git submodule update --init --recursive before you start an agent",
		})
	}
	return err
}

// startCommit returns the commit that a new clone checks out.
func startCommit(ctx context.Context, state statedir.Dir, c spec.Clone) (string, error) {
	if len(c.From) == 0 {
		return c.Commit, nil
	}
	repo, err := work.OpenRepository(state, c)
	if err != nil {
		return "", err
	}
	defer repo.Close()
	return work.Start(ctx, repo, c.Commit, c.From)
}

// setupConfig describes the sandbox of the setup command. It is that of a check, but with the agent's own home and
// caches, so that the agent finds what the command installs there.
func (k *keeper) setupConfig() check.Config {
	config := k.checker.config(0)
	config.Dir = k.dir.Setup()
	config.ID = k.created.PaneID + "-setup"
	config.Home = k.dir.Agent().Home()
	config.Layers = k.dir.Agent().Layers()
	config.Timeout = spec.DefaultCheckTimeout
	config.Started = func(run.Tree, run.LimitsReport) error { return nil }
	return config
}

func (k *keeper) noteUncommitted(ctx context.Context, store git.Store) {
	for _, note := range clone.NoteUncommitted(ctx, store, *k.recipe.Clone) {
		k.journal.RecordOrLog(run.LeftOut(note))
	}
}
