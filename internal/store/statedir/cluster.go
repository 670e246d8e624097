package statedir

import "path/filepath"

// Cluster exists only in the state directory of a cluster's controller, and holds what only a controller has.
func (d Dir) Cluster() string { return d.join("cluster") }

// Placement exists only for a run in a pod, and says which pod. The rest of the folder is a copy of what that pod has
// sent, so the paths and process IDs in it mean nothing on this machine.
func (r Run) Placement() string { return filepath.Join(string(r), "placement.json") }
