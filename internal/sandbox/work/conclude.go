package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
)

// bring admits the clone's work, and moves the branches: those of submodules first, since the other needs them.
func (b *bringer) bring(ctx context.Context) error {
	if err := b.exchange(ctx); err != nil {
		return err
	}
	b.releaseSubmoduleBranches(ctx)
	root, r := b.places[0], b.record
	p := root.parcel
	w := run.Work{
		Base: root.base, Tree: p.Tree, Head: p.Heads[0], HeadBranch: b.shown(p.Branch, 250),
		LeftBehind: b.listed(p.LeftBehind), Notes: append(b.notes, b.listed(p.Notes)...),
	}
	var err error
	if w.Commit, err = b.commit(ctx, root); err != nil {
		return err
	}
	if err := b.killed(); err != nil {
		return err
	}
	if b.keepDeleted && w.Commit == r.Work.Commit {
		r.Work.LeftBehind, r.Work.Error = w.LeftBehind, ""
		return nil
	}
	for _, sub := range b.places[1:] {
		if err := b.publishSubmodule(ctx, sub, &w); err != nil {
			return fmt.Errorf("in the submodule %.200q, %w", sub.path, err)
		}
	}
	if err := r.publish(ctx, root.Repo, b.Dir.Name(), &w); err != nil || b.killed() != nil {
		return cmp.Or(err, b.killed())
	}
	w.Changed = b.countWork(ctx, w)
	r.Work, r.Tip, r.Heads = w, p.Tip, p.Heads
	b.releaseSubmoduleBranches(ctx)
	return nil
}

// releaseSubmoduleBranches gives up each branch in a submodule whose commit another branch of the operator's
// repository needs, as after a landing. Nothing else may keep that commit from git gc.
func (b *bringer) releaseSubmoduleBranches(ctx context.Context) {
	root, r := b.places[0], b.record
	r.Branches = slices.DeleteFunc(r.Branches, func(own *ownBranch) bool {
		i := slices.IndexFunc(b.places, func(p *place) bool { return p.Common == own.GitDir })
		if i <= 0 {
			return false
		}
		others, err := r.otherBranches(root.Repo)
		return err != nil || slices.ContainsFunc(others, func(at string) bool { return own.holds(b.places[i].in(ctx, at)) })
	})
}

// in returns the place's commit in a commit of the outermost repository, or "".
func (p *place) in(ctx context.Context, commit string) string {
	if p.outer == nil {
		return commit
	}
	return p.outer.Gitlink(ctx, p.outer.in(ctx, commit), p.path)
}

func (b *bringer) listed(lines []string) (shown []string) {
	for _, line := range lines[:min(len(lines), maxListed)] {
		shown = append(shown, b.shown(line, 300))
	}
	return shown
}

func (b *bringer) publishSubmodule(ctx context.Context, sub *place, w *run.Work) error {
	if sub.parcel == nil || sub.outer.parcel == nil {
		return nil
	}
	if sub.outer.Gitlink(ctx, sub.outer.parcel.Tip, sub.path) != sub.parcel.Tip {
		return nil
	}
	inner := run.Work{Base: sub.base, Commit: sub.parcel.Tip}
	if err := b.record.publish(ctx, sub.Repo, b.Dir.Name(), &inner); err != nil {
		return err
	}
	w.Notes = append(w.Notes, fmt.Sprintf("the submodule %.100q has its part of the work on its own branch %s",
		sub.path, inner.Branch))
	return nil
}

// commit returns the commit for the branch. What was uncommitted gets a commit of belay's own making, which
// replaces the one from the turn before.
func (b *bringer) commit(ctx context.Context, root *place) (string, error) {
	p, r := root.parcel, b.record
	for _, head := range p.Heads {
		if !contains(ctx, root.Repo, p.Tip, head) { // so the head has been checked too
			return "", errors.New("the work does not contain the clone's head")
		}
	}
	if tree, _ := root.TreeOf(ctx, r.Work.Commit); tree == p.Tree && slices.Equal(r.Heads, p.Heads) {
		return r.Work.Commit, nil
	}
	parents := b.parents(ctx, root)
	if len(parents) == 1 {
		if tree, err := root.TreeOf(ctx, parents[0]); err != nil || tree == p.Tree {
			return parents[0], err
		}
	}
	author := git.Identity{Name: b.shown(p.Name, 200), Email: b.shown(p.Email, 200)}
	if strings.Trim(author.Name, "<> ") == "" {
		author = git.Belay
	}
	return root.Commit(ctx, git.Commit{Tree: p.Tree, Parents: parents, Author: author, Message: b.order.Message})
}

// parents are the clone's heads, and belay's own earlier commit if that has landed or been built on. The agent's
// history lacks that commit, so without it a second landing would conflict with the first.
func (b *bringer) parents(ctx context.Context, root *place) []string {
	heads, r := root.parcel.Heads, b.record
	if earlier := r.Work.Commit; earlier != "" && !slices.Contains(r.Heads, earlier) {
		only, err := r.unshared(ctx, root.Repo, earlier)
		if err == nil && (only == 0 || r.squashed(ctx, root.Repo, earlier)) {
			r.Kept, r.KeptOn = earlier, r.Heads
		}
	}
	inHeads := func(commit string) bool {
		return slices.ContainsFunc(heads, func(head string) bool { return contains(ctx, root.Repo, head, commit) })
	}
	// If the agent has gone back behind it, the commit would make its later tree undo the work of others.
	wentBack := slices.ContainsFunc(r.KeptOn, func(head string) bool { return !inHeads(head) })
	if present, _ := root.Present(ctx, r.Kept); len(present) == 0 || wentBack || inHeads(r.Kept) {
		return heads
	}
	newer := slices.DeleteFunc(slices.Clone(heads), func(head string) bool {
		return contains(ctx, root.Repo, r.Kept, head)
	})
	return append(newer, r.Kept)
}

// squashed reports whether another branch is known to have taken a commit in as a squash.
func (r *record) squashed(ctx context.Context, repo *git.Repo, commit string) bool {
	others, err := r.otherBranches(repo)
	if err != nil {
		return false
	}
	args := []string{"rev-list", "-1", "--ignore-missing", "--grep=^" + Trailer + commit + "$", "--stdin"}
	landing, err := repo.Capture(ctx, git.Call{Args: args, Stdin: git.Revisions(others, []string{commit})})
	return err == nil && landing != ""
}

// copied returns the paths in the clone that --copy has filled. In a folder that also has tracked files, those are
// the operator's untracked ones, so that the agent can still add files there.
func copied(ctx context.Context, repo *git.Repo, c spec.Clone, base string) (paths []string, err error) {
	if len(c.Copy) == 0 {
		return nil, nil
	}
	out, err := repo.Capture(ctx, git.Call{
		Args: append([]string{"ls-tree", "-r", "-t", "-z", "--name-only", base, "--"}, c.Copy...),
		Env:  []string{"GIT_LITERAL_PATHSPECS=1"},
	})
	if present, _ := repo.Present(ctx, base); err != nil && len(present) > 0 {
		return nil, err
	}
	tracked := map[string]bool{".": true}
	for _, name := range fields(out) {
		tracked[name] = true
	}
	for todo := slices.Clone(c.Copy); len(todo) > 0; todo = todo[1:] {
		name := todo[0]
		if !tracked[name] {
			paths = append(paths, filepath.Join(c.Path, name))
			continue
		}
		if repo.Gitlink(ctx, base, name) != "" {
			continue
		}
		entries, _ := os.ReadDir(filepath.Join(c.Repo, name)) // a file has none
		for _, e := range entries {
			if inner := filepath.Join(name, e.Name()); !tracked[inner] || e.IsDir() {
				todo = append(todo, inner)
			}
		}
	}
	return paths, nil
}
