package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

const (
	// tempName is where a file is written before it takes its place. It is fixed, so that a repeat finds a leftover.
	tempName = ".belay-undo"
	// restoreBatch bounds the content that is in memory at once.
	restoreBatch = 64 << 20
)

var errEdited = errors.New(editedSince)

// look returns a file as it is now. A folder, or a path behind a link, is no file.
func (a *area) look(path string) (file, error) {
	absolute := a.absolute(path)
	dir, err := nolink.OpenDir(filepath.Dir(absolute))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, nolink.ErrLink) || errors.Is(err, unix.ENOTDIR) {
		return file{}, nil
	} else if err != nil {
		return file{}, cause(err)
	}
	defer dir.Close()
	var st unix.Stat_t
	err = unix.Fstatat(int(dir.Fd()), filepath.Base(path), &st, unix.AT_SYMLINK_NOFOLLOW)
	if errors.Is(err, unix.ENOENT) || err == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return file{}, nil
	} else if err != nil {
		return file{}, err
	}
	f := file{Path: path, Mode: plainMode, Stamp: stamp{Size: st.Size}}
	var content []byte
	if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		f.Mode, content = linkMode, make([]byte, unix.PathMax)
		var n int
		n, err = unix.Readlinkat(int(dir.Fd()), filepath.Base(path), content)
		content = content[:max(n, 0)]
	} else {
		if st.Mode&0o100 != 0 {
			f.Mode = executableMode
		}
		content, err = nolink.Read(absolute, maxFile)
	}
	f.ID = objectID(a.HashSize, "blob", content)
	return f, cause(err)
}

// cause drops the path from an error.
func cause(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	return err
}

// restore gives each file its New content, if it still has its Old. It is safe to repeat.
func (h *history) restore(changes []change, done *run.Undone) error {
	// Removals come first, since a file may have to take the place of a folder, or the reverse.
	changes = slices.Clone(changes)
	slices.SortStableFunc(changes, func(a, b change) int { return int(min(a.New.Mode, 1)) - int(min(b.New.Mode, 1)) })
	for len(changes) > 0 {
		var places []place
		count := 0
		for size := int64(0); count < len(changes) && size < restoreBatch; count++ {
			if f := changes[count].New; f.Mode != 0 {
				places = append(places, f.Kept)
				size += f.Stamp.Size
			}
		}
		contents, err := h.read(slices.DeleteFunc(places, func(p place) bool { return p.Line == 0 }))
		if err != nil {
			return err
		}
		for _, c := range changes[:count] {
			if err := h.area().apply(c, contents[c.New.Kept]); err != nil {
				done.Keep(spell(c.path()), cause(err).Error())
			} else {
				done.AddFile(spell(c.path()), c.New.Mode == 0)
			}
		}
		changes = changes[count:]
	}
	return nil
}

// apply changes one file, through no link.
func (a *area) apply(c change, content []byte) error {
	absolute := a.absolute(c.path())
	folder, name := filepath.Dir(absolute), filepath.Base(absolute)
	if now, err := a.look(c.path()); err != nil {
		return err
	} else if now.same(c.New) {
		a.removeEmpty(folder)
		return nil
	}
	if c.New.Mode != 0 && objectID(a.HashSize, "blob", content) != c.New.ID {
		return errors.New("belay's copy of what it held before is damaged")
	}
	dir, err := a.makeFolder(folder)
	if err != nil {
		return err
	}
	defer a.removeEmpty(folder)
	defer dir.Close()
	fd := int(dir.Fd())
	if c.New.Mode != 0 {
		defer func() { _ = unix.Unlinkat(fd, tempName, 0) }() // it is gone after the rename
		if err := writeTemp(fd, name, c.New.Mode, content); err != nil {
			return err
		}
	}
	// This look comes last, so that an editor has the least time to save in between.
	if now, err := a.look(c.path()); err != nil || !now.same(c.Old) {
		return errEdited
	}
	if c.New.Mode == 0 {
		return unix.Unlinkat(fd, name, 0)
	}
	_ = unix.Unlinkat(fd, name, unix.AT_REMOVEDIR) // an empty folder may be in the way
	return unix.Renameat(fd, tempName, fd, name)
}

// writeTemp writes what is to take the place of name. It keeps the permissions of that file, if there is one.
func writeTemp(dir int, name string, mode uint32, content []byte) error {
	_ = unix.Unlinkat(dir, tempName, 0)
	if mode == linkMode {
		return unix.Symlinkat(string(content), dir, tempName)
	}
	var st unix.Stat_t
	replaces := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG
	perm := uint32(0o666)
	if replaces {
		perm = uint32(st.Mode) & 0o777 //nolint:unconvert // it is narrower on darwin
	}
	if mode == plainMode {
		perm &^= 0o111
	} else if perm&0o100 == 0 {
		perm |= 0o100 | perm&0o044>>2
	}
	fd, err := unix.Openat(dir, tempName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, perm)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), tempName)
	_, err = f.Write(content)
	if err == nil && replaces {
		_ = f.Chown(int(st.Uid), int(st.Gid)) // only root can give a file away
		err = f.Chmod(fs.FileMode(perm))
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	return err
}

// makeFolder opens a folder of the area, and makes it if it is missing.
func (a *area) makeFolder(path string) (*os.File, error) {
	dir, err := nolink.OpenDir(path)
	if !errors.Is(err, fs.ErrNotExist) || path == a.Root {
		return dir, err
	}
	parent, err := a.makeFolder(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := unix.Mkdirat(int(parent.Fd()), filepath.Base(path), 0o777); err != nil {
		return nil, err
	}
	return nolink.OpenDir(path)
}

// removeEmpty removes a folder and those above it while they are empty, as git does.
func (a *area) removeEmpty(path string) {
	for ; !fspath.Within(a.Dir, path) && spec.Under(filepath.Dir(path), a.Write); path = filepath.Dir(path) {
		parent, err := nolink.OpenDir(filepath.Dir(path))
		if err != nil {
			return
		}
		err = unix.Unlinkat(int(parent.Fd()), filepath.Base(path), unix.AT_REMOVEDIR)
		_ = parent.Close()
		if err != nil {
			return
		}
	}
}
