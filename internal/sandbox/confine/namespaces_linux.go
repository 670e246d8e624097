package confine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// rootAlias is the uid and gid that an agent has inside its sandbox if root started it.
const rootAlias = 1000

// isolate asks for the namespaces of level full, and for the capabilities that init needs to set them up.
func isolate(a *syscall.SysProcAttr) {
	a.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
		unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	uid, gid := os.Geteuid(), os.Getegid()
	a.UidMappings = []syscall.SysProcIDMap{{ContainerID: cmp.Or(uid, rootAlias), HostID: uid, Size: 1}}
	a.GidMappings = []syscall.SysProcIDMap{{ContainerID: cmp.Or(gid, rootAlias), HostID: gid, Size: 1}}
	a.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP}
	// With this one, the redirector can serve a program that has made itself undumpable.
	a.AmbientCaps = append(a.AmbientCaps, unix.CAP_SYS_PTRACE)
	// An overlay works with the rights of whoever mounted it, and makes itself a folder of mode 0.
	a.AmbientCaps = append(a.AmbientCaps, unix.CAP_DAC_OVERRIDE)
	a.Pdeathsig = syscall.SIGKILL
}

func namespacesRefused(errno syscall.Errno) bool {
	refusals := []syscall.Errno{unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EINVAL, unix.EUSERS, unix.ENOSYS}
	return slices.Contains(refusals, errno)
}

// enterNamespaces sets up the namespaces that init was started in.
func enterNamespaces(s *setup) error {
	// AppArmor lets the namespaces be made, and then refuses their first use.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return refusal{fmt.Errorf("this host refuses mounts in a user namespace (%w)", err)}
	}
	if err := errors.Join(unix.Sethostname([]byte(s.Hostname)), setUpNetwork()); err != nil {
		return refusal{fmt.Errorf("this host refuses to set up a network namespace (%w)", err)}
	}
	return buildRoot(s)
}
