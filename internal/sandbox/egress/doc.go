// Package egress is an agent's only way to the network: an HTTP and CONNECT
// proxy, and forwarders for loopback ports, all bound by one allow-list.
//
// Names are resolved here, and the address that was checked is the one dialled.
// An upstream proxy is given the name instead: what that resolves to is checked
// if it can be resolved here too, and is otherwise the upstream's to judge.
package egress
