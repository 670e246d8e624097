package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/belay/belay/internal/model/run"
)

// maxReplyHeaders keeps an allowed host from filling the keeper's memory.
const maxReplyHeaders = 64 << 10

// Proxy returns the handler for CONNECT and absolute-URL requests. A tunnel
// ends with its request's context.
func (g *Gate) Proxy() http.Handler {
	forward := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     requests{g},
		FlushInterval: -1,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { g.fail(w, err) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			g.tunnel(w, r)
		} else {
			forward.ServeHTTP(w, r)
		}
	})
}

// requests is a RoundTripper that keeps no connection open, so that each request is checked against the current
// rules.
type requests struct{ *Gate }

func (g requests) RoundTrip(request *http.Request) (*http.Response, error) {
	r, err := g.admit(request.Context(), request.URL.Scheme, hostPort(request.URL))
	if err != nil {
		return nil, err
	}
	next := routed{g.Gate, r}
	if to, ok := g.claimed(r); ok {
		return g.Interceptor.RoundTrip(request, to, next)
	}
	return next.RoundTrip(request)
}

// routed sends requests along one admitted route.
type routed struct {
	*Gate
	route route
}

func (g routed) RoundTrip(request *http.Request) (*http.Response, error) {
	r := g.route
	t := &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return g.open(ctx, r) },
		DisableKeepAlives: true, DisableCompression: true, TLSHandshakeTimeout: dialTimeout,
		MaxResponseHeaderBytes: maxReplyHeaders,
	}
	// Many proxies give tunnels to port 443 only.
	r.relay = r.via != nil && request.URL.Scheme == "http"
	if r.relay {
		return handOver(t, r.via, request)
	}
	return t.RoundTrip(request)
}

func (g *Gate) fail(w http.ResponseWriter, err error) {
	if refusal, ok := errors.AsType[run.Refusal](err); ok {
		// Most clients drop the body of a refused CONNECT, and some show its headers.
		w.Header().Set("X-Belay-Refusal", refusal.Explain(g.Agent))
		http.Error(w, refusal.Explain(g.Agent), http.StatusForbidden)
		return
	}
	http.Error(w, "belay could not connect: "+err.Error(), http.StatusBadGateway)
}

func (g *Gate) tunnel(w http.ResponseWriter, r *http.Request) {
	s, err := g.openStream(r.Context(), r.Host)
	if err != nil {
		g.fail(w, err)
		return
	}
	defer s.close()
	inside, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		g.fail(w, err)
		return
	}
	defer inside.Close()
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	if _, err := io.WriteString(inside, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		s.serve(r.Context(), inside, early)
	}
}

// Forward joins each connection on l to the same address outside, until ctx is done.
func (g *Gate) Forward(ctx context.Context, l net.Listener) {
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for ctx.Err() == nil {
		inside, err := l.Accept()
		if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go func() {
			defer inside.Close()
			s, err := g.openStream(ctx, l.Addr().String())
			if err != nil {
				return
			}
			defer s.close()
			s.serve(ctx, inside, nil)
		}()
	}
}
