package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

// proxiedLookup bounds a lookup that an upstream proxy will repeat, since a host
// behind one may have no name server that answers.
const proxiedLookup = 2 * time.Second

// A route is a way to a target.
type route struct {
	// target is the host and port, in canonical form.
	target, host string
	port         uint16
	// addrs are those that the connection may lead to.
	addrs []netip.Addr
	// via is the upstream proxy, if any. If relay is set, the proxy is sent the request itself. Otherwise it is
	// asked for a tunnel.
	via   *url.URL
	relay bool
	// trusted is copied from Gate.Trusted.
	trusted bool
}

// refusal reports whether the rules refuse a route, and why.
func (g *Gate) refusal(r route, n policies.Network) (_ run.Refusal, refused bool) {
	if g.Closed != nil {
		if why := g.Closed(r.host, r.port); why != "" {
			return run.Refusal{Target: r.target, Why: why}, true
		}
	}
	if !n.Allows(r.host, r.port) {
		return run.Refusal{Target: r.target, Rule: r.target, Why: "it is not on the allow-list"}, true
	}
	for _, addr := range r.addrs {
		if !r.mayReach(n, addr) {
			return run.Refusal{
				Target: r.target,
				Rule:   netip.AddrPortFrom(addr, r.port).String(),
				Why:    "it resolves to " + addr.String() + ", which is not a public address",
			}, true
		}
	}
	return run.Refusal{}, false
}

func (r route) mayReach(n policies.Network, addr netip.Addr) bool {
	return r.trusted || public(addr) || n.Allows(addr.String(), r.port)
}

// maxAsks is one question for a name, and one for its private address.
const maxAsks = 2

// admit returns the route to target, or reports and returns a Refusal. It waits if the operator is asked.
func (g *Gate) admit(ctx context.Context, scheme, target string) (route, error) {
	target = g.names.restore(target)
	var asked []string
	for {
		r, err := g.plan(ctx, scheme, target)
		refusal, refused := errors.AsType[run.Refusal](err)
		if !refused {
			return r, err
		}
		mayAsk := len(asked) < maxAsks && !slices.Contains(asked, refusal.Rule)
		if !mayAsk || !g.awaitAnswer(ctx, refusal) {
			g.Refused(refusal)
			return route{}, refusal
		}
		asked = append(asked, refusal.Rule)
	}
}

func (g *Gate) ask(refusal run.Refusal) <-chan struct{} {
	if g.Ask == nil || refusal.Rule == "" {
		return nil
	}
	return g.Ask(refusal)
}

// awaitAnswer reports whether the operator was asked, and the question is over.
func (g *Gate) awaitAnswer(ctx context.Context, refusal run.Refusal) bool {
	over := g.ask(refusal)
	if over == nil {
		return false
	}
	select {
	case <-over:
		return true
	case <-ctx.Done():
		return false
	}
}

// disguised matches names that an upstream proxy may take for its own loopback
// or for an address, such as 127.1 and 0x7f000001.
var disguised = lazy.Regexp(`(^|\.)(localhost|[0-9]+|0x[0-9a-f]*)$`)

func (g *Gate) plan(ctx context.Context, scheme, target string) (route, error) {
	rule, err := policies.ParseRule(target)
	host, portText, _ := net.SplitHostPort(rule.String())
	port, _ := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 || host[0] == '*' {
		return route{}, run.Refusal{Target: fmt.Sprintf("%.100q", target), Why: "that is not a host and port"}
	}
	r := route{target: rule.String(), host: host, port: uint16(port), trusted: g.Trusted}
	network := g.Network()
	// Check the name before the lookup, because a lookup would itself send the name out.
	if refusal, refused := g.refusal(r, network); refused {
		return route{}, refusal
	}
	r.via, err = g.upstream(scheme, r.target)
	if err != nil {
		return route{}, err
	}
	r.addrs, err = g.lookup(ctx, r)
	if err != nil {
		if r.via == nil || disguised().MatchString(host) {
			return route{}, err
		}
		return r, nil
	}
	if !slices.ContainsFunc(r.addrs, func(a netip.Addr) bool { return !a.IsLoopback() }) {
		r.via = nil // the upstream proxy's loopback is not this host's
	}
	// The gate can keep to the allowed addresses. An upstream might choose any.
	allowed := slices.DeleteFunc(slices.Clone(r.addrs), func(a netip.Addr) bool { return !r.mayReach(network, a) })
	if r.via == nil && len(allowed) > 0 {
		r.addrs = allowed
	}
	if refusal, refused := g.refusal(r, network); refused {
		return route{}, refusal
	}
	return r, nil
}

// lookup returns at least one address, or an error.
func (g *Gate) lookup(ctx context.Context, r route) (addrs []netip.Addr, _ error) {
	if literal, err := netip.ParseAddr(r.host); err == nil {
		return []netip.Addr{literal}, nil
	}
	timeout := dialTimeout
	if r.via != nil {
		timeout = proxiedLookup
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := g.Resolve(ctx, "ip", r.host)
	if err != nil || len(found) == 0 {
		return nil, errors.Join(fmt.Errorf("cannot resolve %s", r.host), err)
	}
	for _, addr := range found {
		addrs = append(addrs, addr.Unmap())
	}
	return addrs, nil
}

// special are ranges that netip calls global but that lead to a private network.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func public(addr netip.Addr) bool {
	addr = addr.WithZone("")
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
