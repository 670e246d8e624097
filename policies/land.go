package policies

// Land says what must hold before belay lands the agent's work.
type Land struct {
	// RequireAcceptance needs another agent, which may accept QA, to have accepted the exact change.
	RequireAcceptance bool `toml:"require_acceptance" json:"require_acceptance,omitempty"`
	// WithinWriteScope needs every changed path to lie in the agent's write scope.
	WithinWriteScope bool `toml:"within_write_scope" json:"within_write_scope,omitempty"`
}

func (l Land) tighter(edit Land) Land {
	return Land{
		RequireAcceptance: l.RequireAcceptance || edit.RequireAcceptance,
		WithinWriteScope:  l.WithinWriteScope || edit.WithinWriteScope,
	}
}
