// Package client is the operator's side of a cluster. It implements the service for a k8s:// host: what needs the
// operator's files runs here, and the rest goes to the controller as to any other host.
//
// A launch is resolved here for consent, and sent with its policy, its keys and the git objects of the checkout. Work
// comes back as checked objects on the branch belay/NAME, and lands here. What a landing runs on this machine comes
// from this machine's own record of the launch, and never from the cluster.
package client
