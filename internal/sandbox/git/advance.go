package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// An Advance moves a branch, and brings along the work tree in which it is checked out.
type Advance struct {
	RefUpdate
	User User
	// Writing, if set, is called before files of the work tree at top change, and done afterwards.
	Writing func(top string) (done func(), err error)

	// finishing means that the branch has moved already.
	finishing bool
}

// Followed says what became of a branch's work tree.
type Followed struct {
	// Top is empty if the branch is not checked out.
	Top string
	// Kept are the paths that were left alone, because the user changed them after the branch had moved.
	Kept []string
	// Submodules are those whose commit has changed. Their own work trees have not.
	Submodules []string
}

// An InTheWayError says why a work tree cannot follow its branch.
type InTheWayError struct {
	Top string
	// Why is a clause, and Fix says what to do.
	Why, Fix string
}

func (e *InTheWayError) Error() string { return fmt.Sprintf("in %s, %s", e.Top, e.Why) }

// operations are the files that git keeps while an operation waits for the user.
var operations = []struct{ file, name string }{
	{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
	{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
}

// checkoutOf returns the checkout that is on a branch. Its Top is empty if there is none.
func (r *Repo) checkoutOf(ref string) (Checkout, error) {
	var found []Checkout
	gitDirs, _ := listDir(r.Common+"/worktrees", maxWalk)
	for _, dir := range append(gitDirs, r.Common) {
		rebasing := readLine(dir+"/rebase-merge/head-name") == ref || readLine(dir+"/rebase-apply/head-name") == ref
		if readLine(dir+"/HEAD") != "ref: "+ref && !rebasing {
			continue
		}
		c, ok := r.store.Locate(r.topOf(dir))
		if !ok || c.GitDir != dir {
			continue // it is bare, or its folder has been deleted
		}
		for _, op := range operations {
			if fspath.Exists(dir + "/" + op.file) {
				return c, &InTheWayError{c.Top, "a " + op.name + " is in progress", "finish or abort it first"}
			}
		}
		found = append(found, c)
	}
	switch len(found) {
	case 0:
		return Checkout{}, nil
	case 1:
		return found[0], nil
	}
	why := "the branch is checked out, and also in " + found[1].Top
	return Checkout{}, &InTheWayError{found[0].Top, why, "switch one of the two to another branch"}
}

// topOf returns where the work tree of one of the repository's git directories should be.
func (r *Repo) topOf(gitDir string) string {
	switch {
	case gitDir == r.GitDir:
		return r.Top
	case gitDir != r.Common:
		return fspath.Real(filepath.Dir(fspath.From(gitDir, readLine(gitDir+"/gitdir"))))
	}
	named := repository{gitDir: gitDir, common: gitDir}.config(User{}).last("core.worktree")
	if named != "" {
		return fspath.Real(fspath.From(gitDir, named))
	}
	return filepath.Dir(gitDir)
}

// CanAdvance returns the error that [Repo.Advance] would now give for the branch or its work tree. It changes nothing.
func (r *Repo) CanAdvance(ctx context.Context, a Advance) error {
	if now, err := r.Ref(a.Ref); err != nil {
		return err
	} else if now != a.Old {
		return ErrMoved
	}
	c, err := r.checkoutOf(a.Ref)
	if err != nil || c.Top == "" {
		return err
	}
	f, err := r.newFollower(ctx, c, a)
	if err != nil {
		return err
	}
	defer f.close()
	return f.refusal()
}

// Advance moves a branch if it is still at Old, and otherwise returns [ErrMoved]. If uncommitted work is in the way, it
// returns an [*InTheWayError] and changes nothing. After any other error, or a kill, the branch may have moved: call
// [Repo.FinishAdvance].
func (r *Repo) Advance(ctx context.Context, a Advance) (done Followed, err error) {
	err = r.withIndexLock(ctx, a, func(l locker) error {
		done, err = r.follow(ctx, l, a, func(f *follower) error {
			if err := f.refusal(); err != nil {
				return err
			}
			return r.updateRef(ctx, l, a.RefUpdate)
		})
		return err
	})
	return done, err
}

// FinishAdvance completes an Advance that was cut off. Unless the branch is at New, it only clears stale locks.
func (r *Repo) FinishAdvance(ctx context.Context, a Advance) (done Followed, err error) {
	a.finishing = true
	err = r.withIndexLock(ctx, a, func(l locker) error {
		if now, err := r.Ref(a.Ref); err != nil || now != a.New {
			return err
		}
		done, err = r.follow(ctx, l, a, func(*follower) error { return nil })
		return err
	})
	return done, err
}

// withIndexLock releases the lock that act takes on an index, unless act fails with the work tree behind its branch.
// The user could then commit the old files onto the new head. What is in the way, though, only they can clear.
func (r *Repo) withIndexLock(ctx context.Context, a Advance, act func(locker) error) error {
	return r.withLocks(ctx, func(l locker) error {
		err := act(l)
		now, _ := r.Ref(a.Ref) // no commit can be made on a branch that cannot be read
		if err == nil || now != a.New || errors.As(err, new(*InTheWayError)) {
			l.releaseAll(followPrefix)
		}
		return err
	})
}

// follow prepares all that the work tree needs, calls move, and then changes the work tree. It holds the lock of the
// index throughout, so the user cannot commit the old files onto the new head.
func (r *Repo) follow(ctx context.Context, l locker, a Advance, move func(*follower) error) (Followed, error) {
	c, err := r.checkoutOf(a.Ref)
	if err != nil {
		return Followed{}, err
	}
	if c.Top == "" {
		return Followed{}, move(&follower{})
	}
	index := strings.TrimPrefix(c.GitDir+"/index", r.Common+"/")
	lock, err := l.lockAs(ctx, followPrefix, index, "")
	if err != nil {
		return Followed{}, err
	}
	if lock.unlinked { // no later process could tell it from one of git's
		defer lock.release()
	}
	if again, err := r.checkoutOf(a.Ref); err != nil || again.Top != c.Top {
		return Followed{}, ErrMoved // git switched branches while it held the lock
	}
	f, err := r.newFollower(ctx, c, a)
	if err != nil {
		return Followed{}, err
	}
	defer f.close()
	if err := move(f); err != nil {
		return Followed{}, err
	}
	if a.Writing != nil {
		done, err := a.Writing(c.Top)
		if err != nil {
			return Followed{}, err
		}
		defer done()
	}
	ctx = context.WithoutCancel(ctx)
	if err := f.writeFiles(); err != nil {
		return Followed{}, err
	}
	slices.Sort(f.inTheWay)
	done := Followed{Top: c.Top, Kept: slices.Compact(f.inTheWay), Submodules: f.submodules()}
	return done, f.writeIndex(ctx, l, index)
}
