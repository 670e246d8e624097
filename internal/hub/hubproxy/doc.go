// Package hubproxy makes an agent's calls to its hub, outside the sandbox, so
// that no hub token is ever inside.
//
// A [Server] serves the calls on the agent's proxy port, and a [Client] makes them.
// Every request passes the same checks in [Server.request], whichever command it
// came from: its route, the secret scan, the help policy and the budget.
package hubproxy
