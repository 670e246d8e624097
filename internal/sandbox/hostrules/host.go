package hostrules

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// A Host is a machine's settings, as this process finds them.
type Host struct {
	// Files is the root directory.
	Files fs.FS
	// Root means that this process runs as root.
	Root bool
	// Executable is the path of this belay, and Packaged means that /usr/bin/belay is the same build.
	Executable string
	Packaged   bool
	// FiltersClone and FiltersMount mean that a seccomp filter refuses to make a user namespace, or to mount.
	FiltersClone, FiltersMount bool
}

// read returns a small file's text, or "".
func (h Host) read(file string) string {
	text, _ := fs.ReadFile(h.Files, file[1:])
	return strings.TrimSpace(string(text))
}

func (h Host) has(file string) bool {
	_, err := fs.Lstat(h.Files, file[1:])
	return err == nil
}

func (h Host) sysctl(name string) string {
	return h.read("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
}

// olderThan compares the kernel's version. A version that cannot be read counts as new.
func (h Host) olderThan(major, minor int) bool {
	version := make([]int, 2)
	_, err := fmt.Sscanf(h.sysctl("kernel.osrelease"), "%d.%d", &version[0], &version[1])
	return err == nil && slices.Compare(version, []int{major, minor}) < 0
}

// label returns this process's AppArmor profile and mode, such as "docker-default (enforce)", or "unconfined".
func (h Host) label() string { return h.read("/proc/self/attr/apparmor/current") }

const appArmorSysctl = "kernel.apparmor_restrict_unprivileged_userns"

// restrictedByAppArmor reports whether this process needs a profile to use a user namespace, and has none.
func (h Host) restrictedByAppArmor() bool {
	return !h.Root && h.sysctl(appArmorSysctl) == "1" && h.label() == "unconfined"
}

// mountPoints returns where each of a process's mounts is, by the mount's id.
func (h Host) mountPoints(pid string) map[string]string {
	points := map[string]string{}
	for line := range strings.Lines(h.read("/proc/" + pid + "/mountinfo")) {
		if fields := strings.Fields(line); len(fields) > 4 {
			points[fields[0]] = fields[4]
		}
	}
	return points
}

// inChroot reports whether the root directory is no mount, or is one that another process sees somewhere else.
func (h Host) inChroot() bool {
	own := h.mountPoints("self")
	var root string
	for id, point := range own {
		if point == "/" {
			root = id
		}
	}
	if root == "" {
		return len(own) > 0
	}
	processes, _ := fs.Glob(h.Files, "proc/[0-9]*")
	return slices.ContainsFunc(processes, func(dir string) bool {
		point := h.mountPoints(path.Base(dir))[root]
		return point != "" && point != "/"
	})
}

// masksProc reports whether a mount covers a part of /proc. The kernel then allows no new /proc, which would show it.
func (h Host) masksProc() bool {
	alwaysEmpty := []string{"/proc", "/proc/sys/fs/binfmt_misc", "/proc/fs/nfsd", "/proc/xen"}
	for _, point := range h.mountPoints("self") {
		if fspath.Within(point, "/proc") && !slices.Contains(alwaysEmpty, point) {
			return true
		}
	}
	return false
}

// container returns "kubernetes", "podman" or "docker", or "" if this seems to be no container.
func (h Host) container() string {
	switch {
	case h.has("/var/run/secrets/kubernetes.io") || h.inPod():
		return "kubernetes"
	case h.has("/run/.containerenv"):
		return "podman"
	case h.has("/.dockerenv"):
		return "docker"
	}
	return ""
}

// inPod looks for the hosts file that the kubelet gives to each pod.
func (h Host) inPod() bool {
	return strings.Contains(h.read("/proc/self/mountinfo"), "/etc-hosts /etc/hosts ")
}
