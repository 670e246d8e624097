package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/spec"
)

// A Worktree is a spec.Worktree with the methods that make and remove it.
type Worktree spec.Worktree

// Dir is the agent's directory.
func (w Worktree) Dir() string { return spec.Worktree(w).Dir() }

// Origin is the directory that Dir stands for.
func (w Worktree) Origin() string { return spec.Worktree(w).Origin() }

var branchName = lazy.Regexp(`^\w[\w.+-]*(/\w[\w.+-]*)*$`)

// CheckBranch refuses a name that git would refuse, or read as something else.
func CheckBranch(name string) error {
	reserved := name == "HEAD" || strings.Contains(name+"/", ".lock/")
	badDots := strings.Contains(name, "..") || strings.HasSuffix(name, ".")
	if !branchName().MatchString(name) || len(name) > 200 || reserved || badDots {
		return hint.With(fmt.Errorf("%.100q cannot name a branch", name),
			"use ASCII letters, digits, '-', '_', '.' and '/', as in fix/cart")
	}
	return nil
}

// NewWorktree describes the worktree of an agent whose directory would otherwise be dir. It writes nothing.
func NewWorktree(dir, agent, branch string) (Worktree, error) {
	dir = fspath.Real(dir)
	c, ok := Locate(dir)
	switch {
	case !ok:
		return Worktree{}, hint.With(fmt.Errorf("cannot make a worktree: %s is not in a git repository", dir),
			"run git init and commit, or leave worktree out")
	case c.Head == "":
		return Worktree{}, hint.With(fmt.Errorf("cannot make a worktree: %s has no commit", c.Top),
			"commit first, or leave worktree out")
	}
	sub, err := filepath.Rel(c.Top, dir)
	w := Worktree{Path: filepath.Join(c.Top, ".belay", "worktrees", agent), Of: c.Top, Sub: sub, Branch: branch}
	if err == nil && fspath.Exists(w.Path) {
		_, err = w.checkout("")
	}
	return w, errors.Join(err, w.unlinked(), CheckBranch(branch))
}

// Exists reports whether the worktree has been made.
func (w Worktree) Exists() bool { return fspath.Exists(w.Path) }

// unlinked refuses a path that an agent with the main checkout could have pointed elsewhere.
func (w Worktree) unlinked() error {
	for path := w.Dir(); len(path) > len(w.Of); path = filepath.Dir(path) {
		if isLink(path) {
			return hint.With(fmt.Errorf("cannot use the worktree %s: %s is a symbolic link", w.Path, path), "remove the link")
		}
	}
	return nil
}

func (w Worktree) checkout(s Store) (Checkout, error) {
	of, _ := Locate(w.Of)
	c, ok := s.Locate(w.Path)
	if !ok || c.Top != w.Path || c.Common != of.Common || c.GitDir == c.Common {
		return c, hint.With(fmt.Errorf("%s is not a worktree of %s", w.Path, w.Of),
			"move it away, or if the repository has moved, run git worktree repair %s", w.Path)
	}
	return c, nil
}

// lock makes sure that only one process at a time changes the repository's worktrees. Git does not.
func (w Worktree) lock(ctx context.Context) (*flock.Lock, error) {
	if err := w.unlinked(); err != nil {
		return nil, err
	}
	all := filepath.Dir(w.Path)
	if err := os.MkdirAll(all, 0o777); err != nil {
		return nil, err
	}
	ignore := all + "/.gitignore"
	if f, err := os.OpenFile(ignore, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err == nil {
		_, err = f.WriteString("*\n")
		if errors.Join(err, f.Close()) != nil {
			return nil, fmt.Errorf("cannot write %s", ignore)
		}
	} else if !errors.Is(err, fs.ErrExist) || isLink(ignore) {
		return nil, err
	}
	return flock.Wait(ctx, ignore)
}

// Add makes the worktree, on its branch or on a new one from the head of the
// checkout that it is made from. One that exists is left as it is.
func (w Worktree) Add(ctx context.Context) error { return Store("").Add(ctx, w) }

// Add is [Worktree.Add] for a repository that agents may have written.
func (s Store) Add(ctx context.Context, w Worktree) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot make the worktree %s: %w", w.Path, err)
		}
	}()
	lock, err := w.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	of, ok := s.Locate(w.Of)
	if !ok || of.Top != w.Of {
		return fmt.Errorf("%s is no longer a git repository", w.Of)
	}
	if !w.Exists() {
		if err := w.register(of); err != nil {
			return err
		}
	}
	c, err := w.checkout(s)
	if err == nil && !fspath.Exists(c.GitDir+"/index") {
		err = of.checkObjects()
		if err == nil {
			_, err = c.gitAt(ctx, c.Head, "read-tree", "-m", "-u", "HEAD")
		}
	}
	if err == nil {
		err = w.unlinked()
	}
	if err == nil {
		err = os.MkdirAll(w.Dir(), 0o777)
	}
	return err
}

// Remove removes the worktree if all that it holds is in a commit on a branch. Otherwise it returns the reason
// for keeping it. The branch stays. No agent may be using the worktree.
func (w Worktree) Remove(ctx context.Context) (kept string, err error) {
	return Store("").Remove(ctx, w)
}

// Remove is [Worktree.Remove] for a repository that agents may have written.
func (s Store) Remove(ctx context.Context, w Worktree) (kept string, err error) {
	lock, err := w.lock(ctx)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	c, err := w.checkout(s)
	if err != nil {
		return "", err
	}
	if c.Branch == "" || c.Head == "" {
		return "its head is on no branch", nil
	}
	paths, err := c.unsaved(ctx)
	switch {
	case err != nil:
		return "", err
	case len(paths) == 1:
		return fmt.Sprintf("%.100q is not committed", paths[0]), nil
	case len(paths) > 1:
		return fmt.Sprintf("%.100q and %d more are not committed", paths[0], len(paths)-1), nil
	}
	return "", w.unregister(c)
}

// unsaved lists what may not be in the head commit. That includes what git status
// leaves out: ignored files, files that it was told not to look at, and submodules' contents.
func (c Checkout) unsaved(ctx context.Context) ([]string, error) {
	paths, err := c.status(ctx, c.Head, "--untracked-files=normal", "--ignored")
	if err != nil {
		return nil, err
	}
	entries, err := c.gitAt(ctx, c.Head, "ls-files", "-z", "-v", "--stage")
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		hidden := !strings.HasPrefix(about, "H ")
		if strings.HasPrefix(about, "H 160000 ") {
			_, empty := listDir(filepath.Join(c.Top, path), 0)
			hidden = !empty
		}
		if hidden && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, err
}
