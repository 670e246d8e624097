package statedir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Alias is a second name of the executable, under which it is `belay participant`.
const Alias = "olimpyx"

// Installed reports whether an executable is one of the state directory's own copies.
func (d Dir) Installed(executable string) bool {
	return strings.HasPrefix(executable, d.join("bin")+"/")
}

// Install returns the state directory's own copy of a belay executable, and makes the copy if need be. The copy
// outlives `go run` and an upgrade.
func (d Dir) Install(executable string) (path string, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot copy belay into the state directory: %w", err)
		}
	}()
	if d.Installed(executable) {
		return executable, nil
	}
	src, err := os.Open(executable)
	if err != nil {
		return "", err
	}
	defer src.Close()
	path, err = d.placeFor(src)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	if err := os.Symlink("belay", filepath.Join(filepath.Dir(path), Alias)); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	// A child that started now would have the copy open for writing, and the kernel runs no such file.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	dst, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return "", err
	}
	defer os.Remove(dst.Name())
	_, err = io.Copy(dst, src)
	if err := errors.Join(err, dst.Chmod(0o500), dst.Sync(), dst.Close()); err != nil {
		return "", err
	}
	// A link, unlike a rename, never replaces a copy that is already running.
	if err := os.Link(dst.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return path, nil
}

// placeFor returns the path that the copy of an executable has.
func (d Dir) placeFor(executable *os.File) (string, error) {
	// Go's build id, a hash of the whole content, lies in the first pages.
	sum := sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(executable, 0, 64<<10))
	return d.join("bin", fmt.Sprintf("%x", sum.Sum(nil)[:8]), "belay"), err
}

// CopyOf returns the path at which Install puts an executable, whether or not it has.
func (d Dir) CopyOf(executable string) (string, error) {
	src, err := os.Open(executable)
	if err != nil {
		return "", err
	}
	defer src.Close()
	return d.placeFor(src)
}

// Link is Install for an executable that cannot change, as in a pod's image. It makes no copy.
func (d Dir) Link(executable string) (path string, err error) {
	dir := d.join("bin", "linked")
	path = filepath.Join(dir, "belay")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return path, errors.Join(os.Symlink(executable, path), os.Symlink("belay", filepath.Join(dir, Alias)))
}

// Current is the executable of the latest supervisor. A keeper starts that
// one, so that it never undoes an upgrade.
func (d Dir) Current() (string, error) {
	id, err := os.Readlink(d.join("current"))
	return d.join(id), err
}

// SetCurrent makes an installed executable the Current one, and removes the
// other copies that are not in use.
func (d Dir) SetCurrent(executable string, inUse []string) error {
	if current, _ := d.Current(); current != executable {
		_ = os.Remove(d.join("current.new"))
		err := os.Symlink(strings.TrimPrefix(executable, string(d)+"/"), d.join("current.new"))
		if err := errors.Join(err, os.Rename(d.join("current.new"), d.join("current"))); err != nil {
			return err
		}
	}
	inUse = append(inUse, executable)
	entries, err := os.ReadDir(d.join("bin"))
	for _, e := range entries {
		if !slices.Contains(inUse, d.join("bin", e.Name(), "belay")) {
			err = errors.Join(err, os.RemoveAll(d.join("bin", e.Name())))
		}
	}
	return err
}
