// Package rpc makes typed JSON-RPC calls in both directions over one connection.
// A call can be cancelled, and an error keeps its hint and its [Code].
package rpc
