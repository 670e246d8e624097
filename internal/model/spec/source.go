package spec

import (
	"time"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/policies"
)

// A SourceKind says what a Source is to a launch.
type SourceKind string

// The kinds. Only the first two are parsed.
const (
	// DefinitionSource is a team or recipe file.
	DefinitionSource SourceKind = "definition"
	PolicySource     SourceKind = "policy"
	// OpaqueSource is any other file or link: a program, a harness profile, a bundle of certificates.
	OpaqueSource SourceKind = "opaque"
)

// A Source is a file that helped to decide a launch, and what an agent could have done to it.
// It holds no text of the file, which may have secrets, and it can be sent to another host.
type Source struct {
	Path string        `json:"path"`
	Kind SourceKind    `json:"kind"`
	Now  SourceVersion `json:"now"`
	// Agents is the latest version that an agent could have written, or nil if there is none.
	// It differs from Now if the operator has edited the file since.
	Agents *SourceVersion `json:"agents,omitempty"`
}

// A SourceVersion is a file at one moment.
type SourceVersion struct {
	// ID differs after any change to the file.
	ID string `json:"id"`
	// Seen is when belay first read it, on the clock of the file's host.
	Seen time.Time `json:"seen"`
	// Settings is set for a DefinitionSource, and Policy for a PolicySource. A broken file has neither.
	Settings []conf.Setting   `json:"settings,omitempty"`
	Policy   *policies.Policy `json:"policy,omitempty"`
	// Text is set for a PolicySource that extends the user's default policy, which Policy then leaves out.
	Text string `json:"text,omitempty"`
	// Broken means that the settings of a DefinitionSource could not be read.
	Broken bool `json:"broken,omitempty"`
}
