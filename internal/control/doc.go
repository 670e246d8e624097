// Package control is the supervisor's socket: the JSON-RPC methods that pass
// between it, its clients and its keepers, and how a supervisor is found or started.
//
// A keeper outlives upgrades, so a method or field here may be added, but
// never removed or given another meaning.
package control
