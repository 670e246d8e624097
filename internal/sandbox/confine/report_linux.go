package confine

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// The Landlock versions that brought what belay uses.
const (
	abiRename   = 2
	abiTruncate = 3
	abiTCP      = 4
	abiIoctl    = 5
	abiScopes   = 6
	abiUnix     = 9
)

// describe sorts the protections into those that hold and those that do not.
// The names are those of the table in docs/security.md.
func describe(level policies.Level, abi int, with ipc, v spec.View) run.SandboxReport {
	r := run.SandboxReport{Level: level, LandlockABI: abi, Enforced: []string{}, Missing: []string{}}
	full := level == policies.Full
	confined := level >= policies.Landlock
	if with.relaxed {
		v.Write = v.MayWrite()
	}
	sharesRepository := with.relaxed && spec.Under(v.Dir, v.Scratch)
	nested := func(paths []string) bool {
		return slices.ContainsFunc(paths, func(p string) bool { return spec.Under(p, v.Write) })
	}
	for _, p := range []struct {
		name    string
		holds   bool
		without string
	}{
		{"files", confined, "the agent can read and write what its user can"},
		{"metadata", full, "the agent can see which files exist, and change the modes and times of its user's"},
		{"exceptions", full || confined && !nested(v.Read) && !nested(v.Hide),
			"read-only and hidden paths inside a writable one are writable"},
		{"git", !v.Unguarded && (full || confined && len(v.Guards) == 0 && !sharesRepository),
			"the agent can write git's hooks or config; a change is reported when the run ends"},
		// Programs make sockets in /tmp at any time, so those cannot all be hidden.
		{"sockets", confined && !with.relaxed && (!full || !v.Shows("/tmp")), openSockets(abi, with, v)},
		{"scratch", confined && !with.relaxed && !v.Shows("/tmp") && !v.Shows(shmDir), openScratch(with, v)},
		{"ports", full || abi >= abiTCP, "the agent can connect to any TCP port"},
		{"addresses", full || with.proxied, "an allowed port is reachable on any address"},
		{"listeners", full, "the agent's own servers are reachable from outside"},
		{"signals", full || abi >= abiScopes, "the agent can signal its user's processes"},
		{"tracing", confined, "the agent can trace its user's processes, and read their environment"},
		{"processes", full,
			"the agent can list the host's processes, and if its keeper and init both die, what is left is found by a sweep"},
		{"privileges", confined, "the agent keeps its user's capabilities, and can run setuid programs"},
		{"syscalls", confined, "no system call is filtered"},
		{"landlock", abi > 0, "Landlock is not in use"},
	} {
		if p.holds {
			r.Enforced = append(r.Enforced, p.name)
		} else {
			r.Missing = append(r.Missing, p.name+": "+p.without)
		}
	}
	if level == policies.Landlock {
		r.Missing = append(r.Missing, obstacles(abi, with, v)...)
	}
	return r
}

// openSockets says what the agent can do if the protection "sockets" is missing.
func openSockets(abi int, with ipc, v spec.View) string {
	if !with.relaxed {
		return "the agent can connect to its user's Unix sockets"
	}
	text := "the policy is relaxed, so the agent can send UDP to any host"
	if !with.proxied && abi < abiUnix {
		return text + ", and use all its user's Unix sockets, belay's too"
	}
	if abi < abiUnix {
		text += ", and datagrams to any Unix socket"
	}
	if spec.Under("/tmp", v.Write) {
		text += ", and use the Unix sockets in /tmp, such as tmux's"
	}
	return text
}

// openScratch says what the agent can do if the protection "scratch" is missing.
func openScratch(with ipc, v spec.View) string {
	if !with.relaxed {
		return "the agent can use other programs' files in /tmp or /dev/shm"
	}
	text := "the policy is relaxed, so the agent can use other programs' System V IPC"
	if len(v.Scratch) > 0 {
		text += ", and read and change their files in " + strings.Join(v.Scratch, " and ")
	}
	return text
}

// obstacles lists what ordinary work can do at level full, and not at level landlock.
func obstacles(abi int, with ipc, v spec.View) (missing []string) {
	add := func(applies bool, text string) {
		if applies {
			missing = append(missing, text)
		}
	}
	hasTmp := spec.Under("/tmp", v.Write)
	add(!with.relaxed, "own-ipc: the agent has no UDP or System V IPC")
	add(!hasTmp && !with.relaxed, "own-tmp: the agent cannot use /tmp, only $TMPDIR")
	add(!hasTmp && with.relaxed, "own-tmp: the agent cannot use /tmp, which holds your home, belay's state or a key")
	add(!with.streams, "own-sockets: the agent cannot make Unix sockets")
	add(!with.datagrams, "own-datagrams: the agent cannot make Unix datagram sockets")
	add(!with.proxied && !spec.Under(shmDir, v.Write),
		"own-shm: the agent has no POSIX semaphores or shared memory, which Python's multiprocessing needs")
	add(!with.proxied, "own-terminals: the agent cannot open a new PTY")
	add(!with.proxied && abi >= abiTCP,
		`own-ports: the agent reaches a server of its own only if the policy allows "localhost:PORT"`)
	add(abi < abiRename, "own-renames: the agent cannot rename or link a file into another directory")
	return missing
}
