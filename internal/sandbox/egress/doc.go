// Package egress is an agent's only way to the network. A connection comes in by the HTTP and CONNECT proxy, as a Call
// from a program that uses no proxy, or on a forwarded loopback port. All then take one path: the allow-list, the
// Interceptor, and the dial. The Gate is also the sandbox's name server, and answers without asking any other.
//
// Names are resolved here, and the address that was checked is the one dialled. An upstream proxy is given the
// name instead. Its addresses are checked if the name can be resolved here too. Otherwise the upstream proxy
// must judge them.
package egress
