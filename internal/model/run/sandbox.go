package run

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/policies"
)

// SandboxReport says what a sandbox enforces on this host.
type SandboxReport struct {
	Level policies.Level `json:"level"`
	// LandlockABI is the version in use, or zero.
	LandlockABI int      `json:"landlock_abi"`
	Enforced    []string `json:"enforced"`
	// Missing names each protection of level full that is absent, and why.
	Missing []string `json:"missing"`
	// Caches says how each of the view's caches is offered.
	Caches []CacheUse `json:"caches,omitempty"`
}

// Tree identifies a sandbox's processes, in a form that can be stored.
type Tree struct {
	Init proc.ID `json:"init"`
	// Mark is set below level full, where no PID namespace holds the tree.
	Mark uint64 `json:"mark,omitempty"`
}

// A Refusal is a connection that the policy does not allow.
type Refusal struct {
	Target string `json:"target"`
	// Rule is what would allow it, if anything would.
	Rule string `json:"rule,omitempty"`
	Why  string `json:"why"`
}

func (r Refusal) Error() string { return r.Explain("NAME") }

// Explain says what was refused, why, and how to allow it for the agent of this name.
func (r Refusal) Explain(agent string) string {
	text := fmt.Sprintf("belay refused the connection to %s: %s.", r.Target, r.Why)
	if r.Rule != "" {
		text += fmt.Sprintf(" An operator can run `belay allow %s %s`, or add %q to [network] allow in the policy.",
			agent, r.Rule, r.Rule)
	}
	return text
}

// Sandboxed says that the sandbox has been built. The agent does not run in it yet.
type Sandboxed struct {
	Tree   Tree          `json:"tree"`
	Report SandboxReport `json:"report"`
}

func (Sandboxed) kind() string { return "sandboxed" }

func (e Sandboxed) apply(f *Facts, _ time.Time) error {
	f.Tree = e.Tree
	f.InitPID = e.Tree.Init.PID
	f.Sandbox = &e.Report
	return nil
}

// Refused is a connection that the policy did not allow.
type Refused struct {
	Refusal
	// Count is how many times it has been refused so far.
	Count int `json:"count"`
}

func (Refused) kind() string { return "refused" }

func (Refused) apply(*Facts, time.Time) error { return nil }
