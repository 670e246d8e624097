package statedir

import "path/filepath"

// Work records what has come back from the agent's clone, and which branches are belay's to move.
func (a Agent) Work() string { return filepath.Join(string(a), "work.json") }

// WorkScratch holds the homes of the sandboxes in which belay runs git on the agent's clone.
func (a Agent) WorkScratch() string { return filepath.Join(string(a), "wrap") }

// Discarded holds work that was thrown away, until it can no longer be restored.
func (d Dir) Discarded() string { return d.join("discarded") }
