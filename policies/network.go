package policies

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Network is what an agent may connect to.
type Network struct {
	Allow []Rule `toml:"allow" json:"allow"`
	// Open accepts a sandbox that cannot enforce Allow. A sandbox that can enforce it still does.
	Open bool `toml:"open" json:"open"`
	// Ask holds a refused connection for the operator's answer, while an operator is watching.
	Ask bool `toml:"ask,omitempty" json:"ask,omitempty"`
}

// Allows reports whether a rule covers the host, a name or an address, and port.
func (n Network) Allows(host string, port uint16) bool {
	host, ok := canonicalHost(host)
	return ok && slices.ContainsFunc(n.Allow, func(r Rule) bool { return r.covers(host, port) })
}

// intersect returns the network that both allow.
func (n Network) intersect(edit Network) Network {
	both := Network{Open: n.Open && edit.Open, Ask: n.Ask && edit.Ask}
	for _, r := range edit.Allow {
		var parts []Rule
		whole := true
		for _, port := range r.ports() {
			if slices.ContainsFunc(n.Allow, func(old Rule) bool { return old.covers(r.host, port) }) {
				parts = append(parts, Rule{r.host, port})
				continue
			}
			whole = false
			for _, old := range n.Allow {
				if slices.Contains(old.ports(), port) && r.covers(old.host, port) {
					parts = append(parts, Rule{old.host, port})
				}
			}
		}
		if whole {
			parts = []Rule{r}
		}
		both.Allow = append(both.Allow, parts...)
	}
	both.Allow = union(both.Allow)
	return both
}

// Loopback returns the loopback addresses that the rules allow.
func (n Network) Loopback() []netip.AddrPort {
	var all []netip.AddrPort
	for _, r := range n.Allow {
		if addr, err := netip.ParseAddr(r.host); err == nil && addr.IsLoopback() {
			for _, port := range r.ports() {
				all = append(all, netip.AddrPortFrom(addr, port))
			}
		}
	}
	slices.SortFunc(all, netip.AddrPort.Compare)
	return slices.Compact(all)
}

// A Rule is "HOST", "*.DOMAIN" or "*", with or without ":PORT". With no port it
// covers 80 and 443. A wildcard covers names at any depth below its domain, but
// neither the domain itself nor an address. "localhost" means 127.0.0.1.
type Rule struct {
	host string
	port uint16
}

// ParseRule reads a rule.
func ParseRule(text string) (Rule, error) {
	bad := fmt.Errorf(`%q is not a network rule: write "HOST", "HOST:PORT" or "*.DOMAIN", with no scheme or path`, text)
	var r Rule
	host := strings.TrimSpace(text)
	if h, p, err := net.SplitHostPort(host); err == nil {
		port, err := strconv.ParseUint(p, 10, 16)
		if err != nil || port == 0 {
			return Rule{}, bad
		}
		host = h
		r.port = uint16(port)
	}
	if host == "*" {
		r.host = host
		return r, nil
	}
	domain, wild := strings.CutPrefix(host, "*.")
	var ok bool
	r.host, ok = canonicalHost(domain)
	if !ok || wild && isAddress(r.host) {
		return Rule{}, bad
	}
	if wild {
		r.host = "*." + r.host
	}
	return r, nil
}

func (r Rule) String() string {
	if r.port == 0 {
		return r.host
	}
	return net.JoinHostPort(r.host, strconv.Itoa(int(r.port)))
}

// MarshalText returns the rule as a policy file has it.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is ParseRule.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRule(string(text))
	return err
}

func (r Rule) ports() []uint16 {
	if r.port == 0 {
		return []uint16{80, 443}
	}
	return []uint16{r.port}
}

// covers reports whether the rule allows a host and port. If host is a wildcard, it reports whether the rule
// allows all that the wildcard does.
func (r Rule) covers(host string, port uint16) bool {
	if !slices.Contains(r.ports(), port) {
		return false
	}
	if suffix, wild := strings.CutPrefix(r.host, "*"); wild {
		return strings.HasSuffix(host, suffix) && !isAddress(host)
	}
	return r.host == host
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// canonicalHost gives every spelling of a host one form.
func canonicalHost(host string) (string, bool) {
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return addr.Unmap().String(), addr.Zone() == ""
	}
	foreign := func(c rune) bool {
		return c != '-' && c != '_' && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9')
	}
	host = strings.TrimSuffix(host, ".")
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || strings.ContainsFunc(label, foreign) {
			return "", false
		}
	}
	host = strings.ToLower(host)
	if host == "localhost" {
		return "127.0.0.1", true
	}
	return host, len(host) <= 253
}
