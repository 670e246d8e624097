package statedir

import "path/filepath"

// Verdicts holds what reviewers have said of the agent's work.
func (a Agent) Verdicts() string { return filepath.Join(string(a), "verdicts.json") }

// Statements holds the signed statements of the agent's landings.
func (a Agent) Statements() string { return filepath.Join(string(a), "statements.json") }
