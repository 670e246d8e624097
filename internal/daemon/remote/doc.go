// Package remote is the service for another host.
//
// A [Transport], the user's own ssh or kubectl, runs one fixed command there, which becomes [Serve]. From then on
// everything is JSON-RPC on that command's standard streams. So no argument, prompt or variable passes through
// a shell or shows in a process list, and nothing listens on a port.
//
// [Service] makes a client's calls over such a [Link], and [Run] uses one for a whole command line.
package remote
