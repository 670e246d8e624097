package hostrules

import (
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

// The hosts here are stand-ins, for those that the end-to-end tests cannot make.
func TestCauses(t *testing.T) {
	const (
		restrict = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
		label    = "proc/self/attr/apparmor/current"
		mounts   = "proc/self/mountinfo"
		root     = "1 0 8:1 / / rw\n2 1 0:5 / /proc rw\n3 2 0:6 / /proc/sys/fs/binfmt_misc rw\n"
	)
	type files map[string]string
	clone := func(errno syscall.Errno) func(Host) Cause {
		return func(h Host) Cause { return h.RefusesNamespaces(errno) }
	}
	landlock := func(errno syscall.Errno) func(Host) Cause {
		return func(h Host) Cause { return h.LacksLandlock(errno) }
	}
	proxy := func(h Host) Cause { return h.LacksSyscallProxy(false) }
	ubuntu := files{restrict: "1\n", label: "unconfined\n"}
	for name, c := range map[string]struct {
		host      Host
		files     files
		ask       func(Host) Cause
		what, fix string
	}{
		"Ubuntu":                 {Host{Executable: "/a b/belay"}, ubuntu, Host.RefusesSetUp, "AppArmor keeps", "sudo install '/a b/belay' /usr/bin/belay && belay doctor"},
		"Ubuntu, with the .deb":  {Host{Packaged: true}, ubuntu, clone(syscall.EACCES), "AppArmor keeps", "belay doctor --print apparmor |"},
		"Ubuntu, as root":        {Host{Root: true}, ubuntu, Host.RefusesSetUp, "no setting", "look for"},
		"Ubuntu, in the profile": {Host{}, files{restrict: "1", label: "belay (unconfined)"}, Host.RefusesSetUp, "no setting", "look for"},
		"Docker on Ubuntu": {
			Host{FiltersClone: true}, files{restrict: "1", ".dockerenv": ""}, clone(syscall.EPERM),
			"the container's seccomp filter", "belay doctor --print seccomp > belay-seccomp.json && docker run",
		},
		"Docker's AppArmor": {Host{}, files{label: "docker-default (enforce)", ".dockerenv": ""}, Host.RefusesSetUp, "docker-default", "belay doctor"},
		"a pod":             {Host{}, files{mounts: root + "4 2 0:5 /sys /proc/sys ro\n5 1 8:1 /pods/a/etc-hosts /etc/hosts rw\n"}, Host.RefusesSetUp, "masked", "give the pod"},
		"a systemd unit":    {Host{FiltersClone: true}, nil, clone(syscall.EPERM), "a seccomp filter", "start belay outside"},
		"old Debian":        {Host{}, files{"proc/sys/kernel/unprivileged_userns_clone": "0"}, clone(syscall.EPERM), "unprivileged_userns_clone is 0", "sudo sysctl -w kernel.unprivileged_userns_clone=1"},
		"no net namespaces": {Host{}, files{"proc/sys/user/max_net_namespaces": "0"}, clone(syscall.ENOSPC), "max_net_namespaces is 0", "sudo sysctl"},
		"a plain chroot":    {Host{}, files{mounts: "2 1 0:5 / /proc rw"}, clone(syscall.EPERM), "chroot", "run belay outside"},
		"an old kernel":     {Host{}, files{"proc/sys/kernel/osrelease": "5.4.0-200-generic"}, landlock(syscall.ENOSYS), "this is 5.4.0", "boot Linux 5.13"},
		"Landlock is off":   {Host{}, files{"proc/sys/kernel/osrelease": "6.1.0"}, landlock(syscall.EOPNOTSUPP), "not enabled", "add landlock"},
		"strict Yama":       {Host{}, files{"proc/sys/kernel/yama/ptrace_scope": "2"}, proxy, "ptrace_scope is 2", "sudo sysctl -w kernel.yama.ptrace_scope=1"},
		"usual Yama":        {Host{}, files{"proc/sys/kernel/yama/ptrace_scope": "1"}, proxy, "TCP sockets", "sudo modprobe"},
	} {
		tree := fstest.MapFS{"proc/self/ns/user": {}, mounts: {Data: []byte(root)}}
		for path, text := range c.files {
			tree[path] = &fstest.MapFile{Data: []byte(text)}
		}
		c.host.Files = tree
		if got := c.ask(c.host); !strings.Contains(got.What, c.what) || !strings.HasPrefix(got.Fix, c.fix) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
