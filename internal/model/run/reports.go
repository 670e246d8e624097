package run

import (
	"fmt"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/policies"
)

// A Refusal is a connection that the policy does not allow.
type Refusal struct {
	Target string `json:"target"`
	// Rule is what would allow it, if anything would.
	Rule string `json:"rule,omitempty"`
	Why  string `json:"why"`
}

func (r Refusal) Error() string {
	text := fmt.Sprintf("belay refused the connection to %s: %s.", r.Target, r.Why)
	if r.Rule != "" {
		text += fmt.Sprintf(" An operator can add %q to [network] allow in the policy.", r.Rule)
	}
	return text
}

// Usage is a number of tokens. Cache reads and writes count as input, and reasoning as output.
type Usage struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// A LimitsReport says what is in force. It can be stored, and given to Cleanup.
type LimitsReport struct {
	Memory    Limit `json:"memory,omitzero"`
	Processes Limit `json:"processes,omitzero"`
	// Cgroups are those that were made for the tree. They never change after Apply.
	Cgroups []string `json:"cgroups,omitempty"`
}

// Limit is a limit and what holds it. It is zero when there is no limit.
type Limit struct {
	Limit     int64  `json:"limit"`
	Mechanism string `json:"mechanism"`
}

// SandboxReport says what a sandbox enforces on this host.
type SandboxReport struct {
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
