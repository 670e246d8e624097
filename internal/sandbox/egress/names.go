package egress

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

// The addresses inside a sandbox that has a network namespace. They come from a range that is kept for benchmarks, and
// mean nothing outside it.
var (
	// Interface is the sandbox's own address, and the range that all the others are in.
	Interface = netip.MustParsePrefix("198.18.0.1/15")
	// NameServer is where the Gate answers DNS queries.
	NameServer = netip.MustParseAddrPort("198.18.0.53:53")

	firstForName = netip.MustParseAddr("198.18.1.1")
	lastForName  = netip.MustParseAddr("198.19.254.254")
)

// maxNames bounds the names that have an address. A wildcard rule allows any number of names.
const maxNames = 8192

// names gives each name that the agent looks up an address to stand for it.
//
// When it is full, the oldest name loses its address. Addresses are taken from the whole range in turn, so a stale one
// leads nowhere for a long time before it leads to another name.
type names struct {
	mu        sync.Mutex
	addressOf map[string]netip.Addr
	nameOf    map[netip.Addr]string
	// byAge holds the names, oldest first.
	byAge  []string
	latest netip.Addr
}

// address returns the address for a name. It passes over an address that the rules list, which stands for itself.
func (n *names) address(name string, rules policies.Network) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if addr, ok := n.addressOf[name]; ok {
		return addr
	}
	if n.addressOf == nil {
		n.addressOf = map[string]netip.Addr{}
		n.nameOf = map[netip.Addr]string{}
	}
	if len(n.byAge) == maxNames {
		oldest := n.byAge[0]
		n.byAge = n.byAge[1:]
		delete(n.nameOf, n.addressOf[oldest])
		delete(n.addressOf, oldest)
	}
	n.advance()
	for AllowsSomePort(rules, n.latest.String()) {
		n.advance()
	}
	n.addressOf[name] = n.latest
	n.nameOf[n.latest] = name
	n.byAge = append(n.byAge, name)
	return n.latest
}

func (n *names) advance() {
	if !n.latest.IsValid() || n.latest == lastForName {
		n.latest = firstForName
	} else {
		n.latest = n.latest.Next()
	}
}

// restore puts the name back into "address:port", if the address stands for one.
func (n *names) restore(target string) string {
	to, err := netip.ParseAddrPort(target)
	if err != nil {
		return target
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	name, ok := n.nameOf[to.Addr()]
	if !ok {
		return target
	}
	return net.JoinHostPort(name, strconv.Itoa(int(to.Port())))
}

// AllowsSomePort reports whether any rule covers a host.
func AllowsSomePort(n policies.Network, host string) bool {
	return slices.ContainsFunc(n.Allow, func(rule policies.Rule) bool {
		_, port := run.SplitRule(rule.String())
		return policies.Network{Allow: []policies.Rule{rule}}.Allows(host, port)
	})
}
