package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// A LeftOut is something of the operator's that an agent does not get. belay mentions each once, and belay why
// lists them all. It holds names, and never a secret's value.
type LeftOut struct {
	Kind LeftOutKind `json:"kind"`
	// Subject names the thing, such as a host, a path, a variable or a git setting.
	Subject string `json:"subject"`
	// Reason says why the agent does not get it, as a clause with no full stop.
	Reason string `json:"reason"`
	// Fix is the command or the policy line that would allow it. It is empty if there is none.
	Fix string `json:"fix,omitempty"`
	// Quiet keeps it out of the notice at a launch, because nobody is likely to miss it.
	Quiet bool `json:"quiet,omitempty"`
	// Public lets the agent see it. Leave it unset if it shows what the operator has, such as a file or a variable.
	Public bool `json:"public,omitempty"`
	// OnlyAtFull marks what is true only at level full. The level is not known until the sandbox is built.
	OnlyAtFull bool `json:"only_at_full,omitempty"`
}

// A LeftOutKind says what sort of thing was left out.
type LeftOutKind string

// The kinds.
const (
	LeftOutHost       LeftOutKind = "host"
	LeftOutPath       LeftOutKind = "path"
	LeftOutVariable   LeftOutKind = "variable"
	LeftOutGit        LeftOutKind = "git"
	LeftOutCredential LeftOutKind = "credential"
	// LeftOutConfig is a setting of a tool or of an agent CLI.
	LeftOutConfig LeftOutKind = "config"
	// LeftOutSandbox is something that the sandbox's level cannot offer.
	LeftOutSandbox LeftOutKind = "sandbox"
)

// Leave notes things that the agent does not get. Each replaces an earlier note on the same kind and subject.
func (r *Resolved) Leave(things ...LeftOut) {
	for _, thing := range things {
		r.LeftOut = append(slices.DeleteFunc(slices.Clone(r.LeftOut), thing.Same), thing)
	}
}

// Same reports whether two notes are about the same thing.
func (l LeftOut) Same(other LeftOut) bool { return l.Kind == other.Kind && l.Subject == other.Subject }

// NotPassed is the reason for a variable that nothing asked for.
const NotPassed = "an agent gets only the variables that its policy or launch names, and common tools' settings"

// ReadFix returns the policy line that lets an agent read a path. home is the operator's.
func ReadFix(path, home string) string {
	return fmt.Sprintf("sandbox.read = [%q]", FromHome(path, home))
}

// FromHome writes a path in a home with a leading "~/".
func FromHome(path, home string) string {
	if rest, ok := strings.CutPrefix(path, home+"/"); ok && home != "" {
		return "~/" + rest
	}
	return path
}

var listFix = lazy.Regexp(`^sandbox\.(\w+) = \[(.*)\]$`)

// Advice words a Fix for a person. A line such as sandbox.read = ["x"] cannot be pasted into a policy that has a
// [sandbox] table, or that has the key already.
func Advice(fix string) string {
	return listFix().ReplaceAllString(fix, "add $2 to $1 under [sandbox]")
}

// PassFix returns the policy line that gives an agent a variable.
func PassFix(name string) string { return fmt.Sprintf("sandbox.env = [%q]", name) }
