package work

import (
	"context"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/git"
)

// OwnBase returns the commit that the agent's own change starts from: the clone's start, or a later commit of the
// operator's branch that the agent has merged since.
func OwnBase(ctx context.Context, repo *git.Repo, c spec.Clone, w run.Work) string {
	base := w.Base
	if made, err := clone.Load(c); err == nil {
		base = made.Start
	}
	head, err := repo.Ref("refs/heads/" + c.Onto)
	if err != nil || head == "" {
		return base
	}
	var ahead strings.Builder
	args := []string{"rev-list", "--first-parent", "--parents", "--reverse", head, "^" + w.Commit}
	if err := repo.Run(ctx, git.Call{Args: args, Stdout: &ahead}); err != nil {
		return base
	}
	shared := head
	oldest, _, _ := strings.Cut(ahead.String(), "\n")
	if names := strings.Fields(oldest); len(names) > 1 {
		shared = names[1]
	}
	if later, _ := repo.IsAncestor(ctx, base, shared); later && shared != w.Commit {
		return shared
	}
	return base
}

// countChange compares two commits. A moved file counts as two.
func countChange(
	ctx context.Context, repo *git.Repo, from, to string,
) (count run.ChangeCount, paths []string, err error) {
	out, err := repo.Output(ctx, "diff-tree", "-r", "-z", "--numstat", "--no-renames", from, to)
	for _, line := range fields(out) {
		addedText, rest, _ := strings.Cut(line, "\t")
		removedText, path, _ := strings.Cut(rest, "\t")
		added, _ := strconv.Atoi(addedText) // a binary file has no counts
		removed, _ := strconv.Atoi(removedText)
		count.Files++
		count.Added += added
		count.Removed += removed
		paths = append(paths, path)
	}
	return count, paths, err
}

// countWork returns the size of the agent's whole change, or nil if git cannot tell.
func (b *bringer) countWork(ctx context.Context, w run.Work) *run.ChangeCount {
	if before := b.record.Work; before.Commit == w.Commit {
		return before.Changed
	}
	repo := b.places[0].Repo
	count, _, err := countChange(ctx, repo, OwnBase(ctx, repo, *b.Agent.Clone, w), w.Commit)
	if err != nil {
		return nil
	}
	return &count
}
