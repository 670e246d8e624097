package clone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
)

// huskyFiles are those that husky's hooks need beside them.
var huskyFiles = []string{".gitignore", "h", "husky.sh"}

// copyUntracked copies the paths of Copy, and the hooks that a tool such as husky has generated in the work tree.
// The clone's git ignores all that this adds.
func copyUntracked(ctx context.Context, c spec.Clone, hooksPath string) error {
	root, err := os.OpenRoot(c.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	files := copier{
		from: c.Repo, to: root,
		wanted:   func(string, fs.FileInfo) bool { return true },
		retarget: func(_, target string) string { return c.Inside(target) },
		adjust: func(path string) error {
			if !isLauncher(path) {
				return nil
			}
			return relocate(c, root, path)
		},
	}
	for _, path := range c.Copy {
		if info, err := root.Lstat(path); err == nil && !info.IsDir() && !spec.Under(path, files.added) {
			return hint.With(fmt.Errorf("cannot copy %.200q: git tracks it, so the clone has it as it was committed", path),
				"commit your change to it, or leave it out of --copy")
		}
		if err := files.copy(ctx, path); err != nil {
			return fmt.Errorf("cannot copy %.200q: %w", path, err)
		}
	}
	hooks := fspath.From(c.Repo, hooksPath)
	path, inTree := strings.CutPrefix(hooks, c.Repo+"/")
	if inTree && fspath.Exists(hooks) && fspath.Real(hooks) == hooks {
		files.wanted = func(name string, info fs.FileInfo) bool {
			isHook := info.Mode()&0o100 != 0 || slices.Contains(huskyFiles, info.Name())
			return name == path || !info.IsDir() && isHook
		}
		if err := files.copy(ctx, path); err != nil {
			return fmt.Errorf("cannot copy the hooks in %.200q: %w", path, err)
		}
	}
	exclude, err := root.OpenFile(".git/info/exclude", os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	var lines strings.Builder
	for _, path := range files.added {
		lines.WriteString("/" + strings.NewReplacer("\n", "?", " ", `\ `).Replace(globQuoter.Replace(path)) + "\n")
	}
	_, err = exclude.WriteString(lines.String())
	return errors.Join(err, exclude.Close())
}

// A copier copies files, folders and links. It follows no link in the source, cannot write outside its root, and
// replaces nothing.
type copier struct {
	from string
	to   *os.Root
	// wanted is asked about each path, and retarget gives the target for the copy of a link.
	wanted   func(path string, info fs.FileInfo) bool
	retarget func(link, target string) string
	// adjust, if set, is called for each file that it has made.
	adjust func(path string) error
	// added are the paths that it made, without what lies inside them.
	added []string
}

func (c *copier) copy(ctx context.Context, path string) error {
	if err := c.to.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return c.copyEntry(ctx, path, false)
}

func (c *copier) copyEntry(ctx context.Context, path string, inNewFolder bool) error {
	source := filepath.Join(c.from, path)
	info, err := os.Lstat(source)
	if err := errors.Join(err, ctx.Err()); err != nil || !c.wanted(path, info) {
		return err
	}
	switch {
	case info.IsDir():
		err = c.to.Mkdir(path, info.Mode().Perm()|0o700)
	case info.Mode().IsRegular():
		if err = copyFile(source, c.to, path); err == nil && c.adjust != nil {
			err = c.adjust(path)
		}
	case info.Mode()&fs.ModeSymlink != 0:
		var target string
		if target, err = os.Readlink(source); err == nil {
			err = c.to.Symlink(c.retarget(source, target), path)
		}
	default: // a socket or a pipe
		return nil
	}
	isNew := err == nil
	if !isNew && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if isNew && !inNewFolder {
		c.added = append(c.added, path)
	}
	if !info.IsDir() {
		return nil
	}
	if there, err := c.to.Lstat(path); err != nil || !there.IsDir() {
		return err
	}
	return c.copyContents(ctx, path, isNew)
}

func (c *copier) copyContents(ctx context.Context, path string, isNew bool) error {
	dir, err := nolink.OpenDir(filepath.Join(c.from, path))
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(0)
	if err := errors.Join(err, dir.Close()); err != nil {
		return err
	}
	for _, name := range names {
		if name == ".git" {
			continue
		}
		if err := c.copyEntry(ctx, filepath.Join(path, name), isNew); err != nil {
			return err
		}
	}
	return nil
}

// copyFile makes a new file with the content, mode and time of source. Where it can, the kernel shares the blocks.
func copyFile(source string, to *os.Root, path string) error {
	in, err := nolink.OpenRegular(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := to.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close(), to.Chtimes(path, time.Time{}, info.ModTime()))
}
