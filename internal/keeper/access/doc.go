// Package access is the operator's way into a live sandbox: commands that run there, and the agent's ports.
//
// It serves a socket in the run's folder, which no agent can reach, and so needs no supervisor. It hands out
// descriptors that init has made, and takes none in. Package enter is its client.
package access
