// Package egress is an agent's only way to the network: an HTTP and CONNECT
// proxy, and forwarders for loopback ports, all bound by one allow-list.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/belay/belay/policies"
)

const dialTimeout = 15 * time.Second

// A Gate makes the connections that a policy allows.
type Gate struct {
	// Network returns the rules in force.
	Network func() policies.Network
	// Refused is told of each connection that they do not allow.
	Refused func(Refusal)
	// Resolve looks a name up, outside the sandbox.
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// A Refusal is a connection that the policy does not allow.
type Refusal struct {
	Target string `json:"target"`
	// Rule is what would allow it, if anything would.
	Rule string `json:"rule,omitempty"`
	Why  string `json:"why"`
}

func (r Refusal) Error() string {
	text := fmt.Sprintf("belay refused the connection to %s: %s.", r.Target, r.Why)
	if r.Rule != "" {
		text += fmt.Sprintf(" An operator can add %q to [network] allow in the policy.", r.Rule)
	}
	return text
}

// Dial connects to "host:port", or returns a Refusal.
func (g *Gate) Dial(ctx context.Context, _, target string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := g.admit(ctx, target)
	if refusal, ok := errors.AsType[Refusal](err); ok {
		g.Refused(refusal)
	}
	for _, addr := range addrs {
		// The checked address is dialled, not the name, which could resolve anew.
		var c net.Conn
		dialer := net.Dialer{Timeout: dialTimeout / time.Duration(min(len(addrs), 4))}
		if c, err = dialer.DialContext(ctx, "tcp", addr.String()); err == nil {
			return c, nil
		}
	}
	return nil, err
}

// admit returns the addresses of target that may be dialled.
func (g *Gate) admit(ctx context.Context, target string) ([]netip.AddrPort, error) {
	host, portText, _ := net.SplitHostPort(target)
	number, _ := strconv.ParseUint(portText, 10, 16)
	port := uint16(number)
	rule, err := policies.ParseRule(target)
	if err != nil || port == 0 || host[0] == '*' {
		return nil, Refusal{Target: fmt.Sprintf("%.100q", target), Why: "that is not a host and port"}
	}
	network := g.Network()
	if !network.Allows(host, port) {
		return nil, Refusal{Target: rule.String(), Rule: rule.String(), Why: "it is not on the allow-list"}
	}
	if literal, err := netip.ParseAddrPort(rule.String()); err == nil {
		return []netip.AddrPort{literal}, nil
	}
	found, err := g.Resolve(ctx, "ip", host)
	if err != nil || len(found) == 0 {
		return nil, errors.Join(fmt.Errorf("cannot resolve %s", host), err)
	}
	var addrs []netip.AddrPort
	for _, addr := range found {
		if addr = addr.Unmap(); public(addr) || network.Allows(addr.String(), port) {
			addrs = append(addrs, netip.AddrPortFrom(addr, port))
		}
	}
	if len(addrs) == 0 {
		first := netip.AddrPortFrom(found[0].Unmap(), port)
		return nil, Refusal{Target: rule.String(), Rule: first.String(), Why: "it resolves to " + first.Addr().String() + ", which is not a public address"}
	}
	return addrs, nil
}

// special are ranges that netip calls global but that lead to a private network.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func public(addr netip.Addr) bool {
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	for _, p := range special {
		if p.Contains(addr) {
			return false
		}
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate()
}
