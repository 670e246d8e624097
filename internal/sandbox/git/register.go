package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
)

// This file writes git's records of a worktree itself. `git worktree` would obey the repository's config, and
// follow links in it, and an agent may have written either.

// register makes an empty worktree on its branch, which starts at the head of the checkout if it is new.
func (w Worktree) register(of Checkout) error {
	// Git still lists one whose folder was deleted by hand.
	if err := w.unregister(of); err != nil {
		return err
	}
	ref := "refs/heads/" + w.Branch
	if of.inUse(ref) {
		return hint.With(fmt.Errorf("%s is already checked out", w.Branch), "give the agent another branch")
	}
	if of.resolve(ref) == "" {
		if err := of.createRef(ref); err != nil {
			err = fmt.Errorf("cannot make the branch %s: %w", w.Branch, err)
			return hint.With(err, "give the agent another branch")
		}
	}
	gitDir := filepath.Join(of.Common, "worktrees", filepath.Base(w.Path))
	plain := gitDir
	for n := 1; fspath.Exists(gitDir); n++ {
		gitDir = plain + strconv.Itoa(n)
	}
	for _, file := range []struct{ within, path, text string }{
		{of.Common, gitDir + "/gitdir", w.Path + "/.git"},
		{of.Common, gitDir + "/commondir", "../.."},
		{of.Common, gitDir + "/HEAD", "ref: " + ref},
		{w.Of, w.Path + "/.git", "gitdir: " + gitDir},
	} {
		if err := create(file.within, file.path, file.text); err != nil {
			return err
		}
	}
	return nil
}

// unregister removes the worktree's folder, and git's records of it.
func (w Worktree) unregister(of Checkout) error {
	gitDirs, _ := listDir(of.Common+"/worktrees", maxWalk)
	for _, gitDir := range gitDirs {
		if fspath.Real(fspath.From(gitDir, readLine(gitDir+"/gitdir"))) != w.Path+"/.git" {
			continue
		}
		if fspath.Exists(gitDir + "/locked") {
			return hint.With(errors.New("the worktree is locked"), "run git worktree unlock %s", w.Path)
		}
		if err := confined(w.Of, w.Path, (*os.Root).RemoveAll); err != nil {
			return err
		}
		if err := confined(of.Common, gitDir, (*os.Root).RemoveAll); err != nil {
			return err
		}
	}
	return nil
}

// inUse reports whether any work tree of the repository is on a branch, or is rebasing it.
func (c Checkout) inUse(ref string) bool {
	gitDirs, _ := listDir(c.Common+"/worktrees", maxWalk)
	if (repository{gitDir: c.Common, common: c.Common}).config(User{}).last("core.bare") != "true" {
		gitDirs = append(gitDirs, c.Common)
	}
	for _, dir := range gitDirs {
		rebasing := readLine(dir+"/rebase-merge/head-name") == ref || readLine(dir+"/rebase-apply/head-name") == ref
		if rebasing || readLine(dir+"/HEAD") == "ref: "+ref {
			return true
		}
	}
	return false
}

// createRef makes a ref at the head, under the lock file that git uses.
func (c Checkout) createRef(ref string) error {
	if c.Head == "" {
		return errors.New("the repository's head names no commit")
	}
	packed, _ := nolink.Read(c.Common+"/packed-refs", maxPackedRefs)
	for text := range strings.Lines(string(packed)) {
		_, other, _ := strings.Cut(strings.TrimSpace(text), " ")
		if other != "" && (fspath.Within(ref, other) || fspath.Within(other, ref)) {
			return fmt.Errorf("%.200q is in its way", other)
		}
	}
	path := filepath.Join(c.Common, ref)
	if err := create(c.Common, path+".lock", c.Head); err != nil {
		return err
	}
	return confined(c.Common, path, func(root *os.Root, name string) error {
		if info, err := root.Lstat(name); err == nil && !info.IsDir() {
			return errors.Join(fs.ErrExist, root.Remove(name+".lock"))
		}
		_ = root.Remove(name) // git leaves empty folders behind
		if err := root.Rename(name+".lock", name); err != nil {
			return errors.Join(err, root.Remove(name+".lock"))
		}
		return nil
	})
}

// create writes a new file of one line, with the folders above it.
func create(within, path, text string) error {
	return confined(within, path, func(root *os.Root, name string) error {
		if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		_, err = f.WriteString(text + "\n")
		return errors.Join(err, f.Close())
	})
}

// confined calls act on a path that has no link above it. Even if a link appears meanwhile, act cannot leave
// the folder within.
func confined(within, path string, act func(root *os.Root, name string) error) error {
	for dir := filepath.Dir(path); len(dir) > len(within); dir = filepath.Dir(dir) {
		if isLink(dir) {
			return hint.With(fmt.Errorf("%s is a symbolic link", dir), "remove the link")
		}
	}
	root, err := os.OpenRoot(within)
	if err != nil {
		return err
	}
	defer root.Close()
	return act(root, strings.TrimPrefix(path, within+"/"))
}

// checkObjects refuses a repository that an agent may have pointed at another repository's objects. Checking
// out a commit from there would give the next agent that repository's files.
func (c Checkout) checkObjects() error {
	r := repository{top: c.Top, gitDir: c.GitDir, common: c.Common}
	stores := r.objectStores()
	var planted string
	if len(stores) > 1 || isLink(stores[0]) {
		trusted := c.store.ledger(r).Trusted
		for _, dir := range stores {
			dir = fspath.Real(dir)
			if dir != stores[0] && !trusted[dir] {
				planted = dir
			}
		}
	}
	err := nolink.Walk(fspath.Real(stores[0]), 10*maxWalk, func(path string, e fs.DirEntry) bool {
		if e.Type() == fs.ModeSymlink && c.store.everWritable(path) {
			planted = path
		}
		return true
	})
	if planted != "" {
		err = fmt.Errorf("the repository takes objects from %.200q, which an agent may have arranged", planted)
		return hint.With(err, "remove that link or alternate; if it is yours, run git repack -a first")
	}
	return err
}
