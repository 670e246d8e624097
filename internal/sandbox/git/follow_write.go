package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
)

// landingTemp names a new file until it is whole. The name is fixed, so that the next try removes what a kill has left.
const landingTemp = ".belay-landing.tmp"

// writeFiles changes the work tree, except where the user has work. Removals go first, since they may make room.
func (f *follower) writeFiles() error {
	kept := slices.Clone(f.inTheWay)
	for _, removals := range []bool{true, false} {
		for _, c := range f.changes {
			if (c.New.Mode == modeAbsent) != removals || anyHolds(kept, c.Path) {
				continue
			}
			if err := f.writeOne(c); errors.Is(err, errEdited) {
				f.keep(c.Path)
			} else if err != nil {
				return fmt.Errorf("cannot write %.200q in %s: %w", c.Path, f.checkout.Top, err)
			}
		}
	}
	return nil
}

var errEdited = errors.New("it has just been edited")

func (f *follower) writeOne(c PathChange) error {
	if c.New.Mode == modeAbsent {
		return f.remove(c.Path)
	}
	staged, err := os.Lstat(f.stage() + "/" + c.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a sparse checkout leaves it out, or the index had it already
	} else if err != nil {
		return err
	}
	dir, err := f.openParent(c.Path, true)
	if err != nil {
		return err
	}
	defer dir.Close()
	fd, name := int(dir.Fd()), filepath.Base(c.Path)
	if staged.IsDir() {
		if c.Old.Mode != modeSubmodule {
			_ = unix.Unlinkat(fd, name, 0) // there is seldom a file
		}
		return ignoring(unix.Mkdirat(fd, name, 0o777), fs.ErrExist)
	}
	_ = unix.Unlinkat(fd, landingTemp, 0)
	defer func() { _ = unix.Unlinkat(fd, landingTemp, 0) }()
	if err := copyTo(fd, f.stage()+"/"+c.Path, staged.Mode()); err != nil {
		return err
	}
	if info, err := os.Lstat(f.checkout.Top + "/" + c.Path); err == nil && info.IsDir() {
		f.removeEmpty(c.Path)
	}
	if f.editedSinceSurvey(c.Path) {
		return errEdited
	}
	return unix.Renameat(fd, landingTemp, fd, name)
}

func ignoring(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

func (f *follower) editedSinceSurvey(path string) bool {
	full := f.checkout.Top + "/" + path
	return fspath.Exists(full) && nolink.Stamp(full) != f.stamps[path]
}

// copyTo copies a file or a link to landingTemp in an open folder.
func copyTo(dir int, from string, mode fs.FileMode) error {
	if target, err := os.Readlink(from); err == nil {
		return unix.Symlinkat(target, dir, landingTemp)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	fd, err := unix.Openat(dir, landingTemp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(mode.Perm()))
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), landingTemp)
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close())
}

// openParent opens the folder that holds a path of the work tree, by way of no link.
func (f *follower) openParent(path string, create bool) (*os.File, error) {
	dir, err := nolink.OpenDir(f.checkout.Top)
	parts := strings.Split(path, "/")
	for _, part := range parts[:len(parts)-1] {
		if err != nil {
			break
		}
		if create {
			_ = unix.Mkdirat(int(dir.Fd()), part, 0o777) // if that matters, the next call fails
		}
		var fd int
		fd, err = unix.Openat(int(dir.Fd()), part, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		_ = dir.Close()
		dir = os.NewFile(uintptr(fd), part)
	}
	return dir, err
}

func (f *follower) unlink(path string, flags int) error {
	dir, err := f.openParent(path, false)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Unlinkat(int(dir.Fd()), filepath.Base(path), flags)
}

// remove removes a file, and the folders that it leaves empty. The folder of a submodule goes only if it is empty.
func (f *follower) remove(path string) error {
	if f.notAFolderAbove(path) != "" {
		return nil
	}
	if info, err := os.Lstat(f.checkout.Top + "/" + path); err == nil && !info.IsDir() {
		if f.editedSinceSurvey(path) {
			return errEdited
		}
		if err := f.unlink(path, 0); err != nil {
			return err
		}
	}
	for ; path != "."; path = filepath.Dir(path) {
		if ignoring(f.unlink(path, unix.AT_REMOVEDIR), fs.ErrNotExist) != nil {
			break
		}
	}
	return nil //nolint:nilerr // a folder that is not empty stays
}

// removeEmpty removes a folder that holds only folders.
func (f *follower) removeEmpty(path string) {
	inside, _ := listDir(f.checkout.Top+"/"+path, maxWalk)
	for _, full := range inside {
		if info, err := os.Lstat(full); err == nil && info.IsDir() {
			f.removeEmpty(path + "/" + filepath.Base(full))
		}
	}
	_ = f.unlink(path, unix.AT_REMOVEDIR) // the caller sees if it is still there
}
