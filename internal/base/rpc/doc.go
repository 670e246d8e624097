// Package rpc makes typed JSON-RPC calls in both directions over one connection. A call can be cancelled.
package rpc
