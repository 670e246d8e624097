package statedir

import "path/filepath"

// Cluster exists only in the state directory of a cluster's controller, and holds what only a controller has.
func (d Dir) Cluster() string { return d.join("cluster") }

// OfCluster returns the folder in which the operator's machine keeps what it knows of an agent in a cluster. id stands
// for the cluster. Only the files that concern the agent's work and its landings are there.
func (d Dir) OfCluster(id, name string) Agent { return Agent(d.Shared().join("clusters", id, name)) }

// PodLaunch is, in a folder from [Dir.OfCluster], the record of a request that was sent to the cluster.
func (a Agent) PodLaunch(id string) string { return filepath.Join(string(a), "launch-"+id+".json") }

// Placement exists only for a run in a pod, and says which pod. The rest of the folder is a copy of what that pod has
// sent, so the paths and process IDs in it mean nothing on this machine.
func (r Run) Placement() string { return filepath.Join(string(r), "placement.json") }
