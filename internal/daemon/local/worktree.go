package local

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
)

// AddWorktree makes the worktree that a Spec asks for, unless it exists.
func (s *Service) AddWorktree(ctx context.Context, agent spec.Request) error {
	worktree, err := resolve.Spec(agent).Worktree()
	if worktree == nil || err != nil {
		return err
	}
	if err := s.dir.Make(); err != nil {
		return err
	}
	isNew := !worktree.Exists()
	err = git.Store(s.dir.Repos()).Add(ctx, *worktree)
	origin, found := git.Locate(worktree.Of)
	if isNew && found && worktree.Exists() {
		branch := filepath.Join(origin.Common, "refs", "heads", worktree.Branch)
		err = errors.Join(err, trust.Of(s.dir).NoteCheckout(worktree.Path, worktree.Of, branch))
	}
	return err
}

// RemoveWorktree removes the worktree of an ended agent, unless it is in use or holds uncommitted work.
func (s *Service) RemoveWorktree(ctx context.Context, t api.Target) (api.WorktreeRemoval, error) {
	overview, err := s.Status(ctx, api.Target{})
	owner, exists := findAgent(overview, t.Name)
	if err != nil || !exists {
		return api.WorktreeRemoval{}, err
	}
	settings, err := runlog.LoadRecipe(s.dir.Agent(t.Name).Run(owner.Generation))
	worktree := (*git.Worktree)(settings.Worktree)
	if err != nil || worktree == nil || !worktree.Exists() {
		return api.WorktreeRemoval{}, err
	}
	removal := api.WorktreeRemoval{Path: worktree.Path}
	if owner.StoppedBy() != "" {
		removal.Kept = "the hub has stopped its agent, which could not be restarted without it"
		return removal, nil
	}
	for _, st := range overview.Agents {
		if isActive(st) && fspath.Within(st.Dir, worktree.Path) {
			removal.Kept = st.Name + " is running in it"
			return removal, nil
		}
	}
	removal.Kept, err = git.Store(s.dir.Repos()).Remove(ctx, *worktree)
	return removal, err
}
