package hostrules

import (
	"fmt"
	"strings"
	"syscall"
)

// A Cause is why a host refuses something.
type Cause struct {
	// What is a clause with no full stop.
	What string
	// Fix is the command that mends it or, where no command can, what to do.
	Fix string
}

// RefusesNamespaces explains why level full's namespaces could not be made, which failed with errno.
func (h Host) RefusesNamespaces(errno syscall.Errno) Cause {
	switch {
	case h.FiltersClone:
		return h.filtered("refuses user namespaces")
	case errno == syscall.ENOSPC || errno == syscall.EUSERS:
		return h.overLimit()
	case !h.has("/proc/self/ns/user"):
		return Cause{"this kernel was built without user namespaces", "boot a kernel that has CONFIG_USER_NS"}
	case !h.Root && h.sysctl("kernel.unprivileged_userns_clone") == "0":
		return h.setting("kernel.unprivileged_userns_clone", "0", "1")
	case h.inChroot():
		return Cause{
			"belay runs in a chroot, where the kernel allows no user namespace",
			"run belay outside the chroot",
		}
	}
	return h.securityModule()
}

// RefusesSetUp explains why level full's namespaces could be made, but not set up.
func (h Host) RefusesSetUp() Cause {
	switch {
	case h.FiltersMount:
		return h.filtered("refuses mounts")
	case h.masksProc() && !h.restrictedByAppArmor():
		return Cause{
			"parts of /proc are masked, so the kernel allows no new one",
			h.inContainer("unmount what covers them; in a systemd unit, that is ProtectKernelTunables or ProtectKernelLogs"),
		}
	}
	return h.securityModule()
}

// securityModule is the cause when no other rule refuses.
func (h Host) securityModule() Cause {
	if h.restrictedByAppArmor() {
		return Cause{
			"AppArmor keeps user namespaces from programs that have no profile (" + appArmorSysctl + " is 1)",
			h.loadProfile(),
		}
	}
	if name, ok := strings.CutSuffix(h.label(), " (enforce)"); ok {
		return Cause{"the AppArmor profile " + name + " confines belay", h.inContainer("start belay outside that profile")}
	}
	return Cause{
		"belay found no setting that explains it, so a security module such as SELinux may be the cause",
		"look for the denial with: sudo dmesg | grep -i denied",
	}
}

// loadProfile returns the command that gives this belay its AppArmor profile.
func (h Host) loadProfile() string {
	const load = "belay doctor --print apparmor | sudo tee /etc/apparmor.d/belay | sudo apparmor_parser -r"
	if h.Packaged {
		return load
	}
	quoted := "'" + strings.ReplaceAll(h.Executable, "'", `'\''`) + "'"
	return fmt.Sprintf("sudo install %s %s && %s", quoted, packagedPath, load)
}

// packagedPath is where the .deb puts belay, and the only path that the AppArmor profile names.
const packagedPath = "/usr/bin/belay"

func (h Host) overLimit() Cause {
	for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
		if name := "user.max_" + kind + "_namespaces"; h.sysctl(name) == "0" {
			return h.setting(name, "0", "15000")
		}
	}
	return Cause{
		"a limit such as user.max_user_namespaces is used up, here or outside this user namespace",
		h.onMachine("sudo sysctl -w user.max_user_namespaces=100000"),
	}
}

func (h Host) setting(name, is, shouldBe string) Cause {
	return Cause{name + " is " + is, h.onMachine("sudo sysctl -w " + name + "=" + shouldBe)}
}

// onMachine marks a command that does not work inside a container.
func (h Host) onMachine(command string) string {
	if h.container() != "" {
		return "outside the container: " + command
	}
	return command
}

func (h Host) filtered(what string) Cause {
	whose := "a"
	if h.container() != "" {
		whose = "the container's"
	}
	return Cause{
		whose + " seccomp filter " + what,
		h.inContainer("start belay outside that filter; in a systemd unit, it is RestrictNamespaces or SystemCallFilter"),
	}
}

// inContainer returns how to start this container so that it allows level full, or otherwise if there is none.
// It lifts all of the container's rules at once, since each hides the next.
func (h Host) inContainer(otherwise string) string {
	const save = "belay doctor --print seccomp > belay-seccomp.json && "
	switch h.container() {
	case "docker":
		return save + "docker run --security-opt seccomp=belay-seccomp.json " +
			"--security-opt systempaths=unconfined --security-opt apparmor=unconfined ..."
	case "podman":
		return save + "podman run --security-opt seccomp=belay-seccomp.json " +
			"--security-opt unmask=ALL --security-opt apparmor=unconfined ..."
	case "kubernetes":
		return "give the pod hostUsers: false, procMount: Unmasked, appArmorProfile Unconfined, " +
			"and as its seccompProfile the output of: belay doctor --print seccomp"
	}
	return otherwise
}

// OldKernel returns the cause if the kernel is older than the version that brought a feature.
func (h Host) OldKernel(feature string, major, minor int) (c Cause, old bool) {
	return Cause{
		fmt.Sprintf("%s needs Linux %d.%d, and this is %s", feature, major, minor, h.sysctl("kernel.osrelease")),
		fmt.Sprintf("boot Linux %d.%d or later", major, minor),
	}, h.olderThan(major, minor)
}

// LacksLandlock explains why asking for Landlock's version failed with errno.
func (h Host) LacksLandlock(errno syscall.Errno) Cause {
	if c, old := h.OldKernel("Landlock", 5, 13); old {
		return c
	}
	switch {
	case errno == syscall.EOPNOTSUPP:
		return Cause{"it was not enabled at boot", "add landlock to lsm= on the kernel's command line"}
	case strings.Contains(h.read("/proc/self/status"), "Seccomp:\t2"):
		return h.filtered("may be refusing it")
	}
	return Cause{"it was built without it", "boot a kernel that has CONFIG_SECURITY_LANDLOCK"}
}

// RefusesTracing returns the cause if Yama keeps a process from reading its own children's memory.
func (h Host) RefusesTracing() (c Cause, refused bool) {
	const name = "kernel.yama.ptrace_scope"
	switch scope := h.sysctl(name); scope {
	case "2":
		return h.setting(name, scope, "1"), true
	case "3":
		fix := "set it to 1 in /etc/sysctl.d and reboot, since 3 cannot be lowered"
		return Cause{name + " is 3", h.onMachine(fix)}, true
	}
	return Cause{}, false
}

// LacksSyscallProxy explains why the sandbox's init cannot make calls for the agent. lists says whether the kernel
// lists TCP sockets.
func (h Host) LacksSyscallProxy(lists bool) Cause {
	if c, refused := h.RefusesTracing(); refused {
		return c
	}
	if !lists {
		return Cause{"this kernel does not list TCP sockets", h.onMachine("sudo modprobe tcp_diag")}
	}
	return Cause{
		"an outer sandbox refuses a seccomp listener, or has the only one that a process may have",
		"start belay outside that sandbox",
	}
}
