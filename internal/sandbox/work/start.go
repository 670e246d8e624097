package work

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
)

// Start returns a commit that has base and all the work in from. It moves no ref, and the same commits always give
// the same result. A conflict is a [*git.ConflictError].
func Start(ctx context.Context, repo *git.Repo, base string, from []string) (string, error) {
	start := base
	for _, commit := range from {
		var err error
		if start, err = mergeInto(ctx, repo, start, commit); err != nil {
			err = fmt.Errorf("cannot merge %s, which it needs: %w", describe(repo, commit), err)
			return "", hint.With(err, "land the agents that it needs, and then start it without --needs")
		}
	}
	return start, repo.Killed()
}

func mergeInto(ctx context.Context, repo *git.Repo, ours, theirs string) (string, error) {
	past, err := ReadHistory(ctx, repo, ours, theirs)
	if err != nil {
		return "", err
	}
	if done, err := repo.IsAncestor(ctx, theirs, past.Head); done || err != nil {
		return ours, err
	}
	if contains(ctx, repo, theirs, ours) {
		return theirs, nil
	}
	tree, err := repo.Merge(ctx, past.Head, theirs)
	if err != nil {
		return "", err
	}
	newest, err := repo.Output(ctx, "rev-list", "-1", "--no-commit-header", "--format=%ct", ours, theirs)
	if err != nil {
		return "", err
	}
	seconds, _ := strconv.ParseInt(newest, 10, 64)
	return repo.Commit(ctx, git.Commit{
		Tree: tree, Parents: []string{ours, theirs}, Time: time.Unix(seconds, 0).UTC(),
		Message: fmt.Sprintf("Merge the work %.12s", theirs),
	})
}

// describe names a commit by an agent's branch, if one is at it.
func describe(repo *git.Repo, commit string) string {
	branches, _ := repo.Branches()
	for ref, at := range branches {
		if name, ok := strings.CutPrefix(ref, heads+spec.BranchPrefix); ok && at == commit {
			return "the work of " + name
		}
	}
	return fmt.Sprintf("the work %.12s", commit)
}
