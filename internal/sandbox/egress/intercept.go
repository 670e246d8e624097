package egress

import (
	"context"
	"net"
	"net/http"

	"github.com/belay/belay/internal/base/relay"
)

// An Interceptor stands between the allow-list and the dial. It sees only what the rules allow.
type Interceptor interface {
	// Claims reports whether the Interceptor wants the traffic to a host and port. Other traffic passes untouched.
	Claims(host string, port uint16) bool
	// ServeStream takes over the agent's end of a stream, from CONNECT or from a program that uses no proxy. The
	// stream may carry TLS, plain HTTP or anything else. Nothing has been dialled yet. The Gate closes inside when
	// ServeStream returns, or ctx is done.
	ServeStream(ctx context.Context, inside net.Conn, to Target)
	// RoundTrip takes over a request that the agent sent to the proxy with an absolute URL. next sends it on,
	// through the operator's proxy if there is one.
	RoundTrip(request *http.Request, to Target, next http.RoundTripper) (*http.Response, error)
}

// A Target is a host and port that the rules allow.
type Target struct {
	// Host is a name in lower case with no final dot, or an address. "localhost" is 127.0.0.1.
	Host string
	Port uint16
	// Dial makes a new connection to it, under the rules of that moment. The error may be a run.Refusal.
	Dial func(context.Context) (net.Conn, error)
}

// claimed returns the Target for a route, if the Interceptor wants it.
func (g *Gate) claimed(r route) (_ Target, ok bool) {
	if g.Interceptor == nil || !g.Interceptor.Claims(r.host, r.port) {
		return Target{}, false
	}
	dial := func(ctx context.Context) (net.Conn, error) { return g.Dial(ctx, "tcp", r.target) }
	return Target{Host: r.host, Port: r.port, Dial: dial}, true
}

// A stream is an allowed connection that waits for the agent's end.
type stream struct {
	gate *Gate
	// outside is nil if the Interceptor has claimed the target.
	outside net.Conn
	claimed Target
}

// openStream checks a target, and dials it unless the Interceptor claims it. The caller closes the stream.
func (g *Gate) openStream(ctx context.Context, target string) (stream, error) {
	r, err := g.admit(ctx, schemeFor(target), target)
	if err != nil {
		return stream{}, err
	}
	if to, ok := g.claimed(r); ok {
		return stream{gate: g, claimed: to}, nil
	}
	outside, err := g.open(ctx, r)
	return stream{gate: g, outside: outside}, err
}

// serve returns when the stream is over. early is what has already been read from inside.
func (s stream) serve(ctx context.Context, inside net.Conn, early []byte) {
	if s.outside == nil {
		defer context.AfterFunc(ctx, func() { _ = inside.Close() })()
		s.gate.Interceptor.ServeStream(ctx, &replayed{inside, early}, s.claimed)
		return
	}
	if _, err := s.outside.Write(early); err == nil {
		relay.Join(ctx, inside, s.outside)
	}
}

func (s stream) close() {
	if s.outside != nil {
		_ = s.outside.Close()
	}
}

// replayed is a connection whose first bytes have been read already.
type replayed struct {
	net.Conn
	early []byte
}

func (c *replayed) Read(p []byte) (int, error) {
	if len(c.early) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.early)
	c.early = c.early[n:]
	return n, nil
}

func (c *replayed) CloseWrite() error { return relay.CloseWrite(c.Conn) }
