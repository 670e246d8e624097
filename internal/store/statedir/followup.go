package statedir

import "path/filepath"

// FollowUp holds the prompt that a resumed run was started for, until its keeper has read it.
func (r Run) FollowUp() string { return filepath.Join(string(r), "follow-up.json") }

// Notice exists while the agent has yet to be told of an undo.
func (a Agent) Notice() string { return filepath.Join(string(a), "notice") }

// Unsigned holds the end of an ended run's signed trace, while belay adds records after it.
func (r Run) Unsigned() string { return filepath.Join(string(r), "unsigned.json") }
