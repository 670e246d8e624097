// Package server is the supervisor process, which owns the agents of one state directory.
//
// [Serve] puts the daemon's parts together, and serves them on the state directory's socket. Each connection has
// three tables of handlers: one for the operator, one for a keeper, and one for the agent whose calls a keeper relays.
package server
