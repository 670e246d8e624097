package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/snapshot"
	"github.com/belay/belay/internal/sandbox/work"
)

// script runs in the clone's sandbox, and reads a pack with both states. It writes only the files that differ between
// them, whatever those hold now, so it is safe to repeat. The locks that it removes are those of a run that was killed.
// In a submodule, a commit that belay made of uncommitted files is taken apart again.
const script = `
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.splitIndex=false "$@"; }
unlock() { rm -f "$(git rev-parse --git-path "$1.lock")"; }
back() (
	from=$1 to=$2 head=$3 branch=$4
	unlock index; unlock HEAD; unlock ORIG_HEAD
	(
		export GIT_INDEX_FILE="${TMPDIR:-/tmp}/index"
		git read-tree "$from"
		git read-tree --reset -u --no-recurse-submodules "$from" "$to"
	)
	git rebase --quit 2>/dev/null || true
	if git check-ref-format "refs/heads/$branch" && unlock "refs/heads/$branch" &&
		git update-ref -m 'belay: undo' "refs/heads/$branch" "$head"; then
		git symbolic-ref HEAD "refs/heads/$branch"
	else
		git update-ref -m 'belay: undo' --no-deref HEAD "$head"
	fi
	git reset -q --no-recurse-submodules
	git -c core.quotePath=false diff-tree -r --no-renames --ignore-submodules=none "$from" "$to" |
	while read -r was is old new _ path; do
		[ "$was $is" = ':160000 160000' ] && [ -e "$path/.git" ] || continue
		(
			cd "./$path"
			git cat-file -e "$old" && git cat-file -e "$new" || exit 0
			head=$new
			case $(git log -1 --format=%b "$new") in *'belay committed it'*) head=$new^; esac
			back "$old" "$new" "$head" ''
		) </dev/null
	done
)
cd "$1"
shift
git unpack-objects -q
back "$@"
`

// inClone moves a clone between two states of its work. Both are commits of the operator's repository.
type inClone struct {
	Config
	history *history
}

func (c inClone) open() (work.Config, *git.Repo, error) {
	w, err := work.ConfigOf(c.Dir, c.Executable)
	if err != nil {
		return w, nil, err
	}
	repo, err := work.OpenRepository(c.Dir.Agent().State(), *c.Recipe.Clone)
	return w, repo, err
}

// aim first brings the work back as it is now, so that a later undo can return to it.
func (c inClone) aim(ctx context.Context, e *run.Undoing) error {
	w, repo, err := c.open()
	if err != nil {
		return err
	}
	defer repo.Close()
	made, err := clone.Load(*c.Recipe.Clone)
	if err != nil {
		return err
	}
	start := run.CloneState{Commit: made.Start, Head: made.Start, Branch: made.Branch}
	if start.Tree, err = repo.TreeOf(ctx, made.Start); err != nil {
		return err
	}
	now := work.Bring(ctx, w)
	if !now.Brought() {
		return fmt.Errorf("belay cannot keep a copy of its present work: %s", now.Error)
	}
	e.From = stateOf(now)
	s, err := c.pick(e.Turn, start, e.From)
	if err != nil {
		return err
	}
	e.Turn, e.To = s.turn, s.before
	if present, err := repo.Present(ctx, e.To.Commit); len(present) == 0 {
		return cmp.Or(err, fmt.Errorf("git has pruned the commit %.12s, which had the files of that time", e.To.Commit))
	}
	return nil
}

// pick returns a turn, or with 0 the last step after which the clone was not as before.
func (c inClone) pick(turn int, start, now run.CloneState) (step, error) {
	for _, s := range slices.Backward(c.history.steps) {
		s.before = cmp.Or(s.before, start)
		changed := s.before.Tree != now.Tree || s.before.Head != now.Head
		switch {
		case turn > 0 && s.turn != turn:
		case s.unknown != "":
			return s, fmt.Errorf("belay has no copy of its work before turn %d: %s", s.turn, s.unknown)
		case turn > 0 || changed:
			return s, nil
		}
	}
	if turn > 0 {
		return step{}, fmt.Errorf("turn %d has been pruned", turn)
	}
	return step{}, snapshot.ErrNothingToUndo
}

// restore reports what it finds in the clone afterwards, and not what it has asked git for.
func (c inClone) restore(ctx context.Context, e run.Undoing, done *run.Undone) error {
	w, repo, err := c.open()
	if err != nil {
		return err
	}
	defer repo.Close()
	failure := c.checkOut(ctx, w, repo, e)
	now := work.Bring(ctx, w)
	c.Journal.RecordOrLog(run.WorkBrought{Work: now})
	if !now.Brought() {
		return cmp.Or(failure, errors.New("its branch has not followed: "+now.Error))
	}
	if now.Commit != e.From.Commit {
		done.Branch, done.Commit = now.Branch, now.Commit
	}
	done.Notes = append(done.Notes, now.Notes...)
	if onto, _ := repo.Ref("refs/heads/" + c.Recipe.Clone.Onto); onto != "" && e.Turn > 0 && done.Commit != "" {
		if landed, _ := repo.IsAncestor(ctx, e.From.Commit, onto); landed && e.From.Commit != now.Base {
			done.Notes = append(done.Notes, "what has landed on "+c.Recipe.Clone.Onto+" stays there")
		}
	}
	changed, err := snapshot.ChangedPaths(ctx, repo, e.From.Tree, now.Tree)
	for _, p := range changed {
		done.AddFile(p.Spelled(), p.Deleted)
	}
	left, leftErr := snapshot.ChangedPaths(ctx, repo, e.To.Tree, now.Tree)
	for _, p := range left {
		done.Keep(p.Spelled(), "git could not put it back")
	}
	return cmp.Or(failure, err, leftErr)
}

// checkOut sends the objects along, since the agent may have pruned its own.
func (c inClone) checkOut(ctx context.Context, w work.Config, repo *git.Repo, e run.Undoing) error {
	made, err := clone.Load(*c.Recipe.Clone)
	if err != nil {
		return err
	}
	pack, out := io.Pipe()
	packed := make(chan struct{})
	go func() {
		defer close(packed)
		out.CloseWithError(repo.Pack(ctx, out, []string{e.From.Commit, e.To.Commit}, []string{made.Commit}))
	}()
	defer func() {
		_ = pack.Close()
		<-packed
	}()
	argv := []string{"/bin/sh", "-ec", script, "undo", c.Recipe.Clone.Path, e.From.Tree, e.To.Tree, e.To.Head, e.To.Branch}
	return w.Run(ctx, argv, pack, io.Discard)
}
