// Package credential lets an agent use a secret that it never sees. The agent holds a placeholder, and a [Broker] in
// its keeper swaps that for the secret in the requests that the policy lists, and masks the secret in every reply.
//
// request.go decides which requests get a secret, and reply.go what comes back. stream.go ends TLS, under the run's
// own authority (authority.go), for the hosts that have a credential and for no others. agent.go has the files and
// variables that make the agent's tools trust that authority and send the placeholder.
package credential
