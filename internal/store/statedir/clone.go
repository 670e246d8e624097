package statedir

import "path/filepath"

// Clone holds the agent's private repository, if it has one.
func (a Agent) Clone() string { return filepath.Join(string(a), "clone") }

// Setup holds the temp directory of a clone's setup command, while it runs.
func (r Run) Setup() string { return filepath.Join(string(r), "setup") }
