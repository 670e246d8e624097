package hostrules

import (
	"bytes"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Inspect returns this machine.
func Inspect() Host {
	h := thisHost()
	h.Executable, _ = os.Executable() // it is used only in advice
	h.Packaged = isSameBuild(packagedPath)
	// The kernel never accepts these arguments. Any other error comes from a filter, which sees the call first.
	_, _, errno := unix.RawSyscall(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FS, 0, 0)
	h.FiltersClone = errno != unix.EINVAL
	_, _, errno = unix.RawSyscall6(unix.SYS_MOUNT, 0, 0, 0, 0, 0, 0)
	h.FiltersMount = errno != unix.EFAULT
	return h
}

func thisHost() Host { return Host{Files: os.DirFS("/"), Root: os.Geteuid() == 0} }

// EnterProfile makes this process run again from /usr/bin/belay, if it needs the AppArmor profile of that path and
// the two are the same build. Otherwise it returns.
//
// A process that belay started has inherited the profile. This is for one that another program started from the state
// directory, as the user's tmux starts a keeper.
func EnterProfile() {
	if !thisHost().restrictedByAppArmor() {
		return
	}
	if self, err := os.Executable(); err == nil && self != packagedPath && isSameBuild(packagedPath) {
		_ = syscall.Exec(packagedPath, os.Args, os.Environ()) // if it fails, the sandbox reports what it lacks
	}
}

// isSameBuild reports whether a file that only root can change is this program.
func isSameBuild(path string) bool {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Uid != 0 || st.Mode&0o022 != 0 {
		return false
	}
	own := firstPages("/proc/self/exe")
	return len(own) > 0 && bytes.Equal(own, firstPages(path))
}

// firstPages returns the part of a program that holds Go's build id, which is a hash of the whole.
func firstPages(path string) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	pages, _ := io.ReadAll(io.LimitReader(f, 64<<10)) // a short read matches nothing
	return pages
}
