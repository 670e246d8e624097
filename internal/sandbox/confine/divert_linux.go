package confine

import (
	"fmt"
	"net"
	"net/netip"
)

// A diversion leads the agent's connections to a loopback port of the host to its keeper instead. It is for level
// landlock, where the agent shares the host's loopback, and is made by the syscall proxy.
type diversion struct {
	From netip.AddrPort
	// To is the keeper's port, on the same address.
	To uint16
}

// divert opens the keeper's port for each address.
func (b *Sandbox) divert(addrs []netip.AddrPort) (diversions []diversion, err error) {
	b.Diverted = map[netip.AddrPort]*net.TCPListener{}
	for _, from := range addrs {
		l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(from.Addr(), 0)))
		if err != nil {
			return nil, fmt.Errorf("cannot open a port that stands for %s: %w", from, err)
		}
		b.Diverted[from] = l
		diversions = append(diversions, diversion{from, l.Addr().(*net.TCPAddr).AddrPort().Port()})
	}
	return diversions, nil
}

// divertedPort returns the port that a connection to an address must go to.
func divertedPort(diversions []diversion, to netip.AddrPort) uint16 {
	for _, d := range diversions {
		if d.From == to {
			return d.To
		}
	}
	return to.Port()
}
