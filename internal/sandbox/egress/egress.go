package egress

import (
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/relay"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

const dialTimeout = 15 * time.Second

// A Gate makes the connections that a policy allows.
type Gate struct {
	// Agent is the name that the answer to a refused request gives.
	Agent string
	// Network returns the current rules.
	Network func() policies.Network
	// Closed says why a host is refused whatever those rules allow, or returns "". It may be nil.
	Closed func(host string, port uint16) string
	// Refused is called for each connection that is not allowed.
	Refused func(run.Refusal)
	// Reached is called with the "host:port" of each connection that is made. It may be nil.
	Reached func(target string)
	// Ask puts a refusal to the operator, and returns a channel that is closed when that is over. It returns nil if
	// nobody is asked. It may be nil.
	Ask func(run.Refusal) <-chan struct{}
	// Resolve looks a name up, outside the sandbox.
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// Upstream returns the operator's own proxy for a URL, or nil for none. It may be nil. The Gate's errors never
	// include Upstream's errors, or a proxy's password.
	Upstream func(*url.URL) (*url.URL, error)
	// BeforeDial may delay or fail an allowed connection to a host and port. It may be nil.
	BeforeDial func(ctx context.Context, target string) error
	// Trusted lets an allowed name resolve to any address, for names that the operator chose.
	Trusted bool
	// Interceptor may be nil. Dial bypasses it.
	Interceptor Interceptor

	names names
	// conns is the set of open *conn.
	conns sync.Map
	// dial and roots stand in for the network and the system's authorities in tests.
	dial  func(ctx context.Context, network, address string) (net.Conn, error)
	roots *x509.CertPool
}

// Dial connects to "host:port", or returns a run.Refusal. If there is an upstream proxy, Dial tunnels through
// it. It uses the proxy for http on port 80, and the proxy for https on any other.
func (g *Gate) Dial(ctx context.Context, _, target string) (net.Conn, error) {
	r, err := g.admit(ctx, schemeFor(target), target)
	if err != nil {
		return nil, err
	}
	return g.open(ctx, r)
}

func schemeFor(target string) string {
	if strings.HasSuffix(target, ":80") {
		return "http"
	}
	return "https"
}

// Recheck cuts the open connections that the current rules no longer allow, and reports each as refused.
func (g *Gate) Recheck() {
	for key := range g.conns.Range {
		_ = g.recheck(key.(*conn))
	}
}

func (g *Gate) recheck(c *conn) error {
	refusal, refused := g.refusal(c.route, g.Network())
	if !refused {
		return nil
	}
	_, open := g.conns.LoadAndDelete(c)
	if open {
		g.Refused(refusal)
		_ = c.Close()
	}
	return refusal
}

// open makes the connection of an admitted route.
func (g *Gate) open(ctx context.Context, r route) (_ net.Conn, err error) {
	if g.BeforeDial != nil {
		if err := g.BeforeDial(ctx, r.target); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c := &conn{gate: g, route: r}
	if r.via != nil {
		c.Conn, err = g.dialUpstream(ctx, r)
	} else {
		for i, addr := range r.addrs {
			// The checked address is dialled, not the name, which could resolve anew.
			timeout := dialTimeout / time.Duration(min(len(r.addrs), 4))
			c.Conn, err = g.connect(ctx, netip.AddrPortFrom(addr, r.port).String(), timeout)
			if err == nil {
				c.route.addrs = r.addrs[i : i+1]
				break
			}
		}
	}
	if err != nil {
		return nil, err
	}
	if g.Reached != nil {
		g.Reached(r.target)
	}
	// The rules may have changed during the dial, when Recheck could not see it.
	g.conns.Store(c, nil)
	if err := g.recheck(c); err != nil {
		return nil, err
	}
	return c, nil
}

func (g *Gate) connect(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if g.dial != nil {
		return g.dial(ctx, "tcp", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// conn is a connection that Recheck can find.
type conn struct {
	net.Conn
	gate  *Gate
	route route
}

func (c *conn) Close() error {
	c.gate.conns.Delete(c)
	return c.Conn.Close()
}

func (c *conn) CloseWrite() error { return relay.CloseWrite(c.Conn) }

func (c *conn) Socket() *net.TCPConn { return relay.SocketOf(c.Conn) }
