package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	heads = "refs/heads/"
	// maxSpare bounds the other names that are tried for a branch.
	maxSpare = 100
)

// Publish puts an agent's branch at w.Commit, which the repository must have, and returns w with the branch's name.
// It keeps its record in dir, which must exist.
func Publish(ctx context.Context, repo *git.Repo, dir statedir.Agent, name string, w run.Work) (run.Work, error) {
	r, lock, err := lockRecord(ctx, dir)
	if err != nil {
		return w, err
	}
	defer lock.Close()
	if err := r.publish(ctx, repo, name, &w); err != nil {
		return w, err
	}
	r.Work = w
	return w, r.save()
}

// publish uses the first of belay/NAME, belay/NAME.2 and so on that it may move. No agent's name has a dot.
// An agent gets no branch until it has changed something.
func (r *record) publish(ctx context.Context, repo *git.Repo, name string, w *run.Work) error {
	inRepo := func(b *ownBranch) bool { return b.GitDir == repo.Common }
	if (w.Commit == w.Base || w.Commit == r.Start) && !slices.ContainsFunc(r.Branches, inRepo) {
		w.Branch = ""
		return nil
	}
	branches, err := repo.Branches()
	if err != nil {
		return err
	}
	usual := spec.BranchPrefix + name
	if branches[heads+"belay"] != "" { // git cannot have both belay and belay/NAME
		usual = "belay-" + name
	}
	var obstacle error
	for n := 1; n <= maxSpare; n++ {
		w.Branch = usual
		if n > 1 {
			w.Branch += "." + strconv.Itoa(n)
		}
		err := r.move(ctx, repo, *w)
		if err == nil {
			if obstacle != nil {
				w.Notes = append(w.Notes, fmt.Sprintf("the work is on %s, since %s %v", w.Branch, usual, obstacle))
			}
			r.dropSpares(ctx, repo, usual, w.Branch)
			return nil
		}
		if !errors.As(err, new(notOurs)) {
			return err
		}
		if obstacle == nil {
			obstacle = err
		}
	}
	return fmt.Errorf("no branch is free for it: %s %w", usual, obstacle)
}

// notOurs completes "the branch ...".
type notOurs string

func (n notOurs) Error() string { return string(n) }

func (r *record) branch(repo *git.Repo, name string) (own *ownBranch, known bool) {
	for _, b := range r.Branches {
		if b.GitDir == repo.Common && b.Name == name {
			return b, true
		}
	}
	return &ownBranch{GitDir: repo.Common, Name: name}, false
}

func (r *record) move(ctx context.Context, repo *git.Repo, w run.Work) error {
	ref := heads + w.Branch
	now, err := repo.Ref(ref)
	if err != nil {
		return notOurs("is not a plain branch")
	}
	own, known := r.branch(repo, w.Branch)
	switch {
	case now == w.Commit:
	case known && now != "" && own.Commit == w.Commit && contains(ctx, repo, now, w.Commit):
		return nil // the operator has added to the work, which has not changed
	case repo.InUse(ref):
		return notOurs("is checked out")
	case now != "" && !own.holds(now) && !contains(ctx, repo, w.Base, now):
		return notOurs("has commits that are not this agent's")
	}
	if !known {
		r.Branches = append(r.Branches, own)
	}
	own.Base = w.Base
	if now != w.Commit {
		own.Commit, own.Next = now, w.Commit
		if err := r.save(); err != nil {
			return err
		}
		err := repo.UpdateRef(ctx, git.RefUpdate{Ref: ref, Old: now, New: w.Commit, Message: "belay: brought back"})
		if errors.Is(err, git.ErrMoved) || errors.Is(err, git.ErrNoRoom) {
			return notOurs("is in use")
		} else if err != nil {
			return err
		}
	}
	own.Commit, own.Next = w.Commit, ""
	return nil
}

// dropSpares deletes the spare branches that have only earlier work.
func (r *record) dropSpares(ctx context.Context, repo *git.Repo, usual, current string) {
	r.Branches = slices.DeleteFunc(r.Branches, func(b *ownBranch) bool {
		isSpare := b.GitDir == repo.Common && b.Name != usual && b.Name != current
		return isSpare && b.remove(ctx, repo) == nil
	})
}

// remove deletes a branch that is still belay's.
func (b *ownBranch) remove(ctx context.Context, repo *git.Repo) error {
	now, err := b.removable(repo)
	if err != nil || now == "" {
		return err
	}
	return repo.UpdateRef(ctx, git.RefUpdate{Ref: heads + b.Name, Old: now})
}

// removable returns what the branch holds, or a notOurs.
func (b *ownBranch) removable(repo *git.Repo) (commit string, err error) {
	now, err := repo.Ref(heads + b.Name)
	switch {
	case err != nil || now == "":
		return "", err
	case !b.holds(now):
		return "", notOurs("has commits that are not this agent's")
	case repo.InUse(heads + b.Name):
		return "", notOurs("is checked out")
	}
	return now, nil
}

// contains reports whether a commit is known to have another in its history.
func contains(ctx context.Context, repo *git.Repo, commit, other string) bool {
	has, _ := repo.IsAncestor(ctx, other, commit)
	return has
}

// otherBranches returns the commits of the branches that are not the agent's own.
func (r *record) otherBranches(repo *git.Repo) (others []string, err error) {
	branches, err := repo.Branches()
	for ref, at := range branches {
		own := func(b *ownBranch) bool { return b.GitDir == repo.Common && heads+b.Name == ref && b.holds(at) }
		if !slices.ContainsFunc(r.Branches, own) {
			others = append(others, at)
		}
	}
	slices.Sort(others)
	return slices.Compact(others), err
}

// unshared counts the commits in the history of one that no branch has, apart from the agent's own.
func (r *record) unshared(ctx context.Context, repo *git.Repo, commit string) (int, error) {
	others, err := r.otherBranches(repo)
	if err != nil {
		return 0, err
	}
	args := []string{"rev-list", "--count", "--ignore-missing", "--stdin"}
	out, err := repo.Capture(ctx, git.Call{Args: args, Stdin: git.Revisions([]string{commit}, others)})
	if err != nil {
		return 0, err
	}
	var count int
	_, err = fmt.Sscan(out, &count)
	return count, err
}
