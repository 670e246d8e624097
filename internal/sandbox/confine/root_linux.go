package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

const (
	writable = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = writable | unix.MOUNT_ATTR_RDONLY
	// A device can be written through a read-only mount, but not chmod-ed.
	device = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY
)

var (
	devices  = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	scratch  = []string{"/tmp", "/var/tmp", "/dev/shm"}
	devLinks = map[string]string{
		"/dev/fd": "/proc/self/fd", "/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1",
		"/dev/stderr": "/proc/self/fd/2", "/dev/ptmx": "pts/ptmx",
	}
)

// mount is one part of the new root: a detached copy of a host tree, or a new file system.
type mount struct {
	target string
	tree   int
	fstype string
	data   string
}

// buildRoot replaces the root with one made from the allow-list. The host's
// trees are copied first and attached after the pivot, so that no link planted
// in one of them can lead back to the host.
func buildRoot(s *setup) error {
	mounts, err := plan(s)
	if err != nil {
		return err
	}
	if err := pivot(); err != nil {
		return err
	}
	depth := func(m mount) int { return strings.Count(m.target, "/") }
	slices.SortStableFunc(mounts, func(a, b mount) int { return depth(a) - depth(b) })
	for _, m := range mounts {
		if err := m.attach(); err != nil {
			return fmt.Errorf("cannot mount %s: %w", m.target, err)
		}
	}
	for _, links := range []map[string]string{devLinks, s.View.Links} {
		for path, target := range links {
			// A link inside a mounted tree is there already.
			if !s.View.Exposes(path) && os.MkdirAll(filepath.Dir(path), 0o755) == nil {
				_ = os.Symlink(target, path)
			}
		}
	}
	if err := errors.Join(writeEtc(s), overlayEtc()); err != nil {
		return err
	}
	if err := linkConfig(s); err != nil {
		return fmt.Errorf("cannot protect %s: %w", s.View.Git.Config, err)
	}
	mountinfo, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := hideNewFiles(s.Watched); err != nil {
		return err
	}
	go keepCovered(s.Spec, mountinfo)
	return unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: readOnly})
}

// plan returns the mounts of the new root. It copies the host's trees, but attaches nothing.
func plan(s *setup) (mounts []mount, err error) {
	bind := func(source, target string, attrs uint64) {
		tree, copyErr := copyTree(source, 0, attrs)
		if err == nil && copyErr != nil {
			err = fmt.Errorf("cannot share %s: %w", source, copyErr)
		}
		mounts = append(mounts, mount{target: target, tree: tree})
	}
	for _, dir := range scratch {
		mounts = append(mounts, mount{target: dir, fstype: "tmpfs", data: "mode=1777"})
	}
	mounts = append(mounts, mount{target: "/dev/pts", fstype: "devpts", data: "newinstance,ptmxmode=0666,mode=0620"})
	inside := s.inside(policies.Full)
	bind(fspath.Real(s.Home), inside.Home, writable)
	if s.Login != "" {
		bind(s.Login, inside.Login, writable)
	}
	bind(fspath.Real(s.Executable), inside.Executable, readOnly)
	bind(fspath.Real(s.Executable), filepath.Join(filepath.Dir(inside.Executable), statedir.Alias), readOnly)
	for _, path := range devices {
		bind(path, path, device)
	}
	for _, path := range s.View.Read {
		bind(path, path, readOnly)
	}
	for _, path := range s.View.Write {
		bind(path, path, writable)
	}
	for _, dir := range pins(s.View) {
		if _, err := os.Lstat(dir); err == nil {
			bind(dir, dir, writable)
		}
	}
	err = errors.Join(err, exceptions(s.View, func(path string, cover func(string) (mount, error)) error {
		m, err := cover(path)
		mounts = append(mounts, m)
		return err
	}))
	for path, standIn := range s.StandIns {
		bind(standIn, path, readOnly)
	}
	return append(mounts, s.planCaches()...), err
}

// openExact opens a path for reference only, and refuses any symbolic link in it.
func openExact(path string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: flags | unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if errors.Is(err, unix.ELOOP) {
		err = errors.New("it has become a symbolic link since the agent was spawned")
	}
	return fd, err
}

func copyTree(source string, flags, attrs uint64) (int, error) {
	fd, err := openExact(source, flags)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fd)
	tree, err := unix.OpenTree(fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err != nil {
		return -1, err
	}
	return tree, unix.MountSetattr(tree, "", unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: attrs})
}

// pivot moves to an empty root with a /proc. That is read-only because the
// kernel lets root's uid write /proc/sys with no capability.
func pivot() error {
	const stage = "/dev" // any directory would do
	const plain = unix.MS_NOSUID | unix.MS_NODEV
	err := errors.Join(
		unix.Mount("tmpfs", stage, "tmpfs", plain, "mode=0755"),
		os.Chdir(stage),
		os.Mkdir("proc", 0o755),
	)
	if err != nil {
		return fmt.Errorf("cannot make a private root: %w", err)
	}
	if err := unix.Mount("proc", "proc", "proc", plain|unix.MS_NOEXEC|unix.MS_RDONLY, ""); err != nil {
		return refusal{fmt.Errorf("this host refuses a private /proc (%w)", err)}
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return refusal{fmt.Errorf("this host refuses a private root (%w)", err)}
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
}

func (m mount) attach() error {
	var source unix.Stat_t
	isDir := m.fstype != "" || unix.Fstat(m.tree, &source) == nil && source.Mode&unix.S_IFMT == unix.S_IFDIR
	if _, err := os.Lstat(m.target); err != nil {
		if isDir {
			err = os.MkdirAll(m.target, 0o755)
		} else {
			err = os.MkdirAll(filepath.Dir(m.target), 0o755)
			if err == nil {
				err = os.WriteFile(m.target, nil, 0o644)
			}
		}
		if err != nil {
			return err
		}
	}
	if m.fstype != "" {
		return unix.Mount(m.fstype, m.target, m.fstype, unix.MS_NOSUID, m.data)
	}
	defer unix.Close(m.tree)
	return unix.MoveMount(m.tree, "", unix.AT_FDCWD, m.target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
