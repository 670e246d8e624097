// Package kubeapi is the controller's client for the Kubernetes API: pods, Secrets and one Service, in one namespace.
//
// Start with [InCluster]. [Client.WatchPods] follows the pods with one list and one open request, and does not poll.
//
// The types hold only the fields that belay reads or writes. The package uses net/http and not client-go, whose
// initialisation would slow the start of every belay process.
package kubeapi
