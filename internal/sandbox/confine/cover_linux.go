package confine

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/model/spec"
)

// hiding returns the mount that hides a path.
func hiding(path string) (m mount, err error) {
	info, err := os.Lstat(path)
	if err != nil || info.IsDir() {
		return mount{target: path, fstype: "tmpfs", data: "mode=0755,size=4k"}, err
	}
	tree, err := copyTree("/dev/null", 0, readOnly) // a device on a nodev mount cannot be opened
	return mount{target: path, tree: tree}, err
}

// guarding returns the mount that makes a path read-only. A link is mounted on itself.
func guarding(path string) (mount, error) {
	tree, err := copyTree(path, unix.O_NOFOLLOW, readOnly)
	return mount{target: path, tree: tree}, err
}

// exceptions calls use with each hidden or guarded path that exists, and the way to cover it.
func exceptions(v spec.View, use func(path string, cover func(string) (mount, error)) error) (err error) {
	try := func(paths []string, cover func(string) (mount, error)) {
		for _, path := range paths {
			if _, missing := os.Lstat(path); missing != nil {
				continue
			}
			if failure := use(path, cover); failure != nil {
				err = errors.Join(err, fmt.Errorf("cannot protect %s: %w", path, failure))
			}
		}
	}
	try(v.Hide, hiding)
	try(v.Guarded(), guarding)
	return err
}

// keepCovered runs until init ends. The kernel drops a mount when its file is replaced from outside, as happens
// to git's config at each change, and to resolv.conf on each new network.
// keepCovered then mounts it again.
func keepCovered(s Spec, mountinfo int) {
	const retryMillis = 10
	for timeout := 0; ; {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(mountinfo), Events: unix.POLLPRI}}, timeout)
		err := exceptions(s.View, func(path string, cover func(string) (mount, error)) error {
			var st unix.Statx_t
			if err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, 0, &st); err != nil {
				return err
			}
			if st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
				return nil // still covered
			}
			if s.ConfigCopy != "" && path == s.View.Git.Config {
				cover = linking
			}
			m, err := cover(path)
			if err != nil {
				return err
			}
			m.data = closedFolder
			return m.attach()
		})
		err = errors.Join(err, overlayEtc())
		// The mount disappears a moment before the new file is there, so a failure is retried.
		if err == nil {
			timeout = -1
		} else {
			timeout = min(max(2*timeout, retryMillis), 1000*retryMillis)
		}
	}
}
