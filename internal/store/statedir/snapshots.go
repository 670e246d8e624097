package statedir

import (
	"os"
	"path/filepath"
	"strconv"
)

// Snapshots is the folder of the snapshots of the agent's files.
func (r Run) Snapshots() string { return filepath.Join(string(r), "snapshots") }

// Snapshot is the file of one snapshot. They are numbered from 0, and their lines are encrypted like the trace's.
func (r Run) Snapshot(n int) string { return filepath.Join(r.Snapshots(), strconv.Itoa(n)) }

// SnapshotFiles lists the files of all snapshots, oldest first.
func (r Run) SnapshotFiles() (paths []string) {
	for {
		path := r.Snapshot(len(paths))
		if _, err := os.Lstat(path); err != nil {
			return paths
		}
		paths = append(paths, path)
	}
}
