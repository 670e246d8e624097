// Package hubproxy makes an agent's calls to its hub, outside the sandbox, so
// that no hub token is ever inside.
//
// A [Broker] serves them behind the door, and a [Client] is the other side.
// Whichever command a request came from, it passes the same checks, in
// [Broker.request]: its route, the secret scan, the help policy and the budget.
package hubproxy
