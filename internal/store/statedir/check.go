package statedir

import "path/filepath"

// Check holds the home, the temp directory and the cache layers of a check, while it runs.
func (r Run) Check() string { return filepath.Join(string(r), "check") }
