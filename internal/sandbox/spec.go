package sandbox

import (
	"net/netip"
	"syscall"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/policies"
)

// InitCommand is the argument that makes belay's executable run Init.
const InitCommand = "__init"

// Spec describes a sandbox.
type Spec struct {
	// The strongest level that works from Min to Max is used.
	Min, Max policies.Level
	// MaxABI, if not zero, holds Landlock down to an older kernel's.
	MaxABI int
	// OpenNetwork accepts a kernel that cannot filter the network.
	OpenNetwork bool

	View View
	// Home is the private home on the host, and Temp the private temp directory
	// below level full, which the caller removes.
	Home, Temp string
	// Executable is belay's own.
	Executable string
	Hostname   string
	// Loopback are the host's loopback ports that the agent may reach.
	Loopback []netip.AddrPort
	// Terminal is the size of the agent's PTY. With none, the agent gets pipes.
	Terminal *Size
}

// Size is a terminal's.
type Size struct{ Cols, Rows uint16 }

// Inside is where the agent finds its own things.
type Inside struct {
	Home, Temp, Executable string
}

// Report says what a sandbox enforces on this host.
type Report struct {
	Level policies.Level `json:"level"`
	// LandlockABI is the version in use, or zero.
	LandlockABI int      `json:"landlock_abi"`
	Enforced    []string `json:"enforced"`
	// Missing names each protection of level full that is absent, and why.
	Missing []string `json:"missing"`
}

// Tree identifies a sandbox's processes, in a form that can be stored.
type Tree struct {
	Init proc.ID `json:"init"`
	// Mark is set below level full, where no PID namespace holds the tree.
	Mark uint64 `json:"mark,omitempty"`
}

// Command is the agent's.
type Command struct {
	Path string
	Argv []string
	Env  []string
}

// Exit is how the agent's own process ended.
type Exit struct {
	// Code is as a shell gives it: 128+N for signal N.
	Code   int
	Signal syscall.Signal
}

// Killed is the Exit of an agent that died with its init.
var Killed = Exit{Code: 128 + int(syscall.SIGKILL), Signal: syscall.SIGKILL}
