package policies

import (
	"fmt"
	"slices"
)

// The presets.
const (
	// Workspace lets an agent write its directory. It is the default.
	Workspace = "workspace"
	// ReadOnly lets it write only its private home and temp directory.
	ReadOnly = "read-only"
)

// Default returns the policy of an agent that was given none.
func Default() Policy {
	return Policy{
		Sandbox: Sandbox{Level: Landlock, MaxLevel: Full, Write: []string{"."}, Keys: KeysOutside},
		Budget:  Budget{Help: "on"},
		Memory:  Memory{ReadShared: true, Write: true, Delete: true},
	}
}

// Preset returns the policy of that name.
func Preset(name string) (Policy, error) {
	p := Default()
	p.Extends = name
	switch name {
	case Workspace:
	case ReadOnly:
		p.Sandbox.Write = nil
	default:
		return Policy{}, fmt.Errorf("%.40q is not a preset: write %q or %q", name, Workspace, ReadOnly)
	}
	return p, nil
}

// union returns the entries of the lists without repeats, in the order in which they first appear.
func union[T comparable](lists ...[]T) (all []T) {
	seen := map[T]bool{}
	for _, entry := range slices.Concat(lists...) {
		if !seen[entry] {
			all = append(all, entry)
			seen[entry] = true
		}
	}
	return all
}
