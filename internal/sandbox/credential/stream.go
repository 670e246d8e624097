package credential

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/httplimit"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/egress"
)

const (
	idleTimeout      = time.Minute
	handshakeTimeout = 15 * time.Second
	maxReplyHeaders  = 256 << 10
	// tlsHandshake is the first byte of every TLS connection.
	tlsHandshake = 0x16
)

// ServeStream answers the HTTP/1 requests on one connection of the agent, with TLS or without. Each goes to the
// connection's own target, in the same way, whatever host the handshake or the request names.
func (b *Broker) ServeStream(ctx context.Context, inside net.Conn, outside egress.Target) {
	to := target{host: outside.Host, port: outside.Port}
	_ = inside.SetDeadline(time.Now().Add(idleTimeout))
	sniffed := &sniffedConn{inside, bufio.NewReader(inside)}
	first, err := sniffed.reader.Peek(1)
	if err != nil {
		return
	}
	inside = sniffed
	if first[0] == tlsHandshake {
		to.overTLS = true
		issue := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return b.authority.issue(to.host) }
		secure := tls.Server(inside, &tls.Config{GetCertificate: issue, NextProtos: []string{"http/1.1", "http/1.0"}})
		if secure.HandshakeContext(ctx) != nil {
			if ctx.Err() == nil {
				b.noteDistrust(to)
			}
			return
		}
		inside = secure
	}
	_ = inside.SetDeadline(time.Time{})

	transport := &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return outside.Dial(ctx) },
		TLSClientConfig:        &tls.Config{RootCAs: b.roots},
		TLSHandshakeTimeout:    handshakeTimeout,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxReplyHeaders,
	}
	defer transport.CloseIdleConnections()
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	proxy := &httputil.ReverseProxy{
		Rewrite:       to.aim,
		Transport:     through{b, outside, transport},
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  fail,
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// A server may answer while a large body is still on its way.
			_ = http.NewResponseController(w).EnableFullDuplex()
			proxy.ServeHTTP(w, r)
		}),
		BaseContext: func(net.Listener) context.Context { return ctx },
		IdleTimeout: idleTimeout,
		ErrorLog:    quiet,
	}
	_ = httplimit.Serve(server, newOneConn(ctx, inside))
}

// aim points a request at the target.
func (t target) aim(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.User = t.scheme(), t.address(), nil
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	if isLoopback(t.host) && t.isNamedBy(r.In.Host) {
		r.Out.URL.Host = r.In.Host // the server's certificate may be for "localhost" alone
	}
}

// through is a transport that passes through a Broker.
type through struct {
	broker *Broker
	to     egress.Target
	next   http.RoundTripper
}

func (t through) RoundTrip(r *http.Request) (*http.Response, error) {
	return t.broker.RoundTrip(r, t.to, t.next)
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[run.Refusal](err); refused {
		status = http.StatusForbidden
	}
	http.Error(w, "belay could not pass the request on: "+err.Error(), status)
}

// sniffedConn is a connection whose first bytes are in a buffer.
type sniffedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *sniffedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// oneConn is a listener that yields one connection, and fails once that is closed.
type oneConn struct {
	net.Conn
	first sync.Once
	open  context.Context
	close context.CancelFunc
}

func newOneConn(ctx context.Context, c net.Conn) *oneConn {
	l := &oneConn{Conn: c}
	l.open, l.close = context.WithCancel(ctx)
	return l
}

func (l *oneConn) Accept() (c net.Conn, err error) {
	l.first.Do(func() { c = l })
	if c != nil {
		return c, nil
	}
	<-l.open.Done()
	return nil, net.ErrClosed
}

func (l *oneConn) Addr() net.Addr { return l.LocalAddr() }

func (l *oneConn) Close() error {
	defer l.close()
	return l.Conn.Close()
}
