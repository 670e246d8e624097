package supervisor

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
)

// AddWorktree makes the worktree that a Spec asks for, unless it exists. Call it for a
// whole team before any Apply, so that each sandbox guards the git files of all.
func (c *Client) AddWorktree(ctx context.Context, s Spec) error {
	if c.remote() {
		s.Env = nil
		_, err := call(ctx, c, farAddWorktree, s)
		return err
	}
	w, err := s.Worktree()
	if w == nil || err != nil {
		return err
	}
	if err := c.dir.Make(); err != nil {
		return err
	}
	isNew := !w.Exists()
	err = git.Store(c.dir.Repos()).Add(ctx, *w)
	if of, found := git.Locate(w.Of); isNew && found && w.Exists() {
		branch := filepath.Join(of.Common, "refs", "heads", w.Branch)
		err = errors.Join(err, trust.Of(c.dir).NoteCheckout(w.Path, w.Of, branch))
	}
	return err
}

// RemoveWorktree removes that of an ended agent, if it has one, unless it is in
// use or holds anything that is not committed. It returns its path, and what keeps it.
func (c *Client) RemoveWorktree(ctx context.Context, t Target) (path, kept string, err error) {
	if c.remote() {
		r, err := call(ctx, c, farRemoveWorktree, t)
		return r.Path, r.Kept, err
	}
	o, err := c.Status(ctx, Target{})
	i := slices.IndexFunc(o.Agents, func(st run.Status) bool { return st.Name == t.Name })
	if err != nil || i < 0 {
		return "", "", err
	}
	r, err := runlog.LoadRecipe(c.dir.Agent(t.Name).Run(o.Agents[i].Generation))
	w := (*git.Worktree)(r.Worktree)
	if err != nil || w == nil || !w.Exists() {
		return "", "", err
	}
	if o.Agents[i].StoppedBy() != "" {
		return w.Path, "the hub has stopped its agent, which could not be restarted without it", nil
	}
	for _, st := range o.Agents {
		if (st.State != lifecycle.Ended || !st.RestartAt.IsZero()) && fspath.Within(st.Dir, w.Path) {
			return w.Path, st.Name + " is running in it", nil
		}
	}
	kept, err = git.Store(c.dir.Repos()).Remove(ctx, *w)
	return w.Path, kept, err
}
