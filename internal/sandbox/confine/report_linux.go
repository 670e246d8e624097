package confine

import (
	"slices"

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
func describe(level policies.Level, abi int, proxied bool, v spec.View) run.SandboxReport {
	r := run.SandboxReport{Level: level, LandlockABI: abi, Enforced: []string{}, Missing: []string{}}
	full := level == policies.Full
	confined := level >= policies.Landlock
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
		{"git", !v.Unguarded && (full || confined && len(v.Guards) == 0),
			"the agent can write git's hooks or config; a change is reported when the run ends"},
		// Programs make sockets in /tmp at any time, so those cannot all be hidden.
		{"sockets", confined && (!full || !v.Shows("/tmp")), "the agent can connect to its user's Unix sockets"},
		{"ports", full || abi >= abiTCP, "the agent can connect to any TCP port"},
		{"addresses", full || proxied, "an allowed port is reachable on any address"},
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
	if level != policies.Landlock {
		return r
	}
	// What ordinary work can do at level full, and not here.
	r.Missing = append(r.Missing, "own-ipc: the agent has no Unix sockets, UDP, /dev/shm or /tmp of its own, only $TMPDIR")
	if !proxied {
		r.Missing = append(r.Missing, "own-terminals: the agent cannot open a new PTY")
	}
	if !proxied && abi >= abiTCP {
		r.Missing = append(r.Missing,
			`own-ports: the agent reaches a server of its own only if the policy allows "localhost:PORT"`)
	}
	if abi < abiRename {
		r.Missing = append(r.Missing, "own-renames: the agent cannot rename or link a file into another directory")
	}
	return r
}
