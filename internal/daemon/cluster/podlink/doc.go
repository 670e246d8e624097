// Package podlink is the connection between an agent's pod and the controller.
//
// The pod dials, with the [Ticket] that it finds in a Secret of its own. The connection is TLS 1.3. The pod accepts
// only the controller's own key, and proves who it is with a token that is good for its one run. No call names a run,
// so a pod can act for no other. After that the connection carries JSON-RPC both ways: the calls in this package, and
// those that a supervisor makes to a keeper.
package podlink
