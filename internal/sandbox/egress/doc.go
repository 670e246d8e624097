// Package egress is an agent's only way to the network: an HTTP and CONNECT proxy, and forwarders for loopback
// ports, all bound by one allow-list.
//
// Names are resolved here, and the address that was checked is the one dialled. An upstream proxy is given the
// name instead. Its addresses are checked if the name can be resolved here too. Otherwise the upstream proxy
// must judge them.
package egress
