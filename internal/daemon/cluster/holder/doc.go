// Package holder is belay in an agent's pod. It holds the run's lease, and answers the controller as a keeper would.
//
// [Guard] is the pod's first process. It does nothing but wait, and when it exits the kernel kills every other process
// in the pod. It exits when a kernel timer says that the lease is over, or when its one child does.
//
// That child is [Hold]. It renews the lease and moves the timer, fetches the project, resolves the request against the
// pod's own files, and serves as the ordinary supervisor of an ordinary keeper. It sends the controller the run's
// folder and the agent's work as they grow, and passes calls on in both directions.
package holder
