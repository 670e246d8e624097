package httplimit

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// maxHeaderBytes bounds a request's line and headers. net/http allows 4 KiB more.
	maxHeaderBytes = 32 << 10
	// maxHeaderLines is needed too, because a header of a few bytes takes about a hundred once it is parsed.
	maxHeaderLines = 200
	// headerPiece is the most that is read at once, so that the lines are counted before many more are parsed.
	headerPiece   = 1024
	headerTimeout = 30 * time.Second
)

var errTooManyLines = errors.New("the request has too many headers")

// Serve is server.Serve with limits on the size of each request's headers, and
// on the time that they take if the server has none. It sets the server's
// ConnState and ConnContext, and wraps its Handler.
func Serve(server *http.Server, l net.Listener) error {
	server.MaxHeaderBytes = maxHeaderBytes
	if server.ReadHeaderTimeout == 0 {
		server.ReadHeaderTimeout = headerTimeout
	}
	server.ConnState = func(c net.Conn, state http.ConnState) {
		if state == http.StateNew || state == http.StateIdle {
			c.(*conn).awaitHeaders()
		}
	}
	// The handler marks the end of the headers, since StateActive is skipped for a request that was already buffered.
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, c)
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Context().Value(connKey{}).(*conn).inHeaders.Store(false)
		handler.ServeHTTP(w, r)
	})
	return server.Serve(listener{l})
}

type connKey struct{}

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c}, nil
}

// A conn counts the lines that come while net/http waits for a request's headers.
type conn struct {
	net.Conn
	inHeaders atomic.Bool
	lines     atomic.Int64
}

func (c *conn) awaitHeaders() {
	c.lines.Store(0)
	c.inHeaders.Store(true)
}

// Read checks the count before it reads, when the server is known to want more
// of the headers. So lines of a body that came in the same piece do no harm.
func (c *conn) Read(p []byte) (int, error) {
	if !c.inHeaders.Load() {
		return c.Conn.Read(p)
	}
	if c.lines.Load() > maxHeaderLines {
		return 0, errTooManyLines
	}
	n, err := c.Conn.Read(p[:min(len(p), headerPiece)])
	c.lines.Add(int64(bytes.Count(p[:n], []byte("\n"))))
	return n, err
}

// CloseWrite lets a tunnel pass on the end of one side's input.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
