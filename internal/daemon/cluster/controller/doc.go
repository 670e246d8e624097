// Package controller is a cluster's supervisor, which puts each run in a pod of its own.
//
// [Serve] is the ordinary supervisor with another way to run agents, so names, restarts, the queue, the hub and the
// evidence are the same code as on one machine. For each run the controller asks Kubernetes for a pod, grants that
// pod a lease, and keeps a copy of the run's folder as the pod sends it. It signs the receipts itself.
//
// A run is over when its pod says that the agent has ended, when the kubelet has seen the container end, or when
// the lease has run out. Nothing else that Kubernetes says of a pod ends a run.
//
// A run costs a few goroutines, and no event leads to a look at other runs.
package controller
