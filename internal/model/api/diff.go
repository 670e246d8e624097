package api

// DiffOptions select a part and a form of a run's change. The zero value gives the exact patch of the whole run,
// which git apply takes.
type DiffOptions struct {
	// Turn, if not zero, selects one turn.
	Turn int `json:"turn,omitempty"`
	// NoPatch leaves out the patch, and TextOnly the content of binary files.
	NoPatch  bool `json:"no_patch,omitempty"`
	TextOnly bool `json:"text_only,omitempty"`
	// Redacted blanks the values of the agent's variables, with a note if it found any.
	Redacted bool `json:"redacted,omitempty"`
	// MaxBytes, if not zero, cuts a longer patch at the end of a line, with a note.
	MaxBytes int `json:"max_bytes,omitempty"`
}

// DiffRequest asks for the change of one run. With no generation, that is the agent's latest.
type DiffRequest struct {
	Target
	DiffOptions
}
