// Package podlease is the rule by which an agent in a pod never runs twice at the same time. It does no I/O.
//
// Kubernetes does not prove that a pod is dead, so a pod runs its agent only while it holds a lease from the
// controller. The pod counts the lease from before it sent each request, and ends every process when the lease is
// over. The controller counts it from when the request arrived, and adds a margin. So the pod's count ends first,
// however long a message took, and the two clocks need not show the same time.
//
// [Terms] is the arithmetic, and [Grant] is the controller's side of one run.
package podlease
