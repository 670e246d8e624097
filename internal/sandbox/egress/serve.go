package egress

import (
	"context"
	"crypto/subtle"
	"encoding/base64"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sync/semaphore"
)

// maxTransparent is how many connections with no proxy a sandbox may have open. More are refused and cannot wait, since
// waiting would stop the event loop that could close one.
const maxTransparent = 1024

// Transparent brings the DNS queries and the connections of programs that use no proxy.
type Transparent interface {
	NameServer() net.PacketConn
	// Next waits for a connection. It fails after Close.
	Next() (Call, error)
	Close() error
}

// ServeTransparent returns when life is done, and every connection is over. Once open is done, it carries none.
func (g *Gate) ServeTransparent(life, open context.Context, t Transparent) {
	var parts sync.WaitGroup
	defer parts.Wait()
	defer context.AfterFunc(life, func() { _ = t.Close() })()
	parts.Go(func() { g.ServeDNS(life, t.NameServer()) })
	slots := semaphore.NewWeighted(maxTransparent)
	for {
		call, err := t.Next()
		if err != nil {
			return
		}
		if !slots.TryAcquire(1) {
			call.Refuse()
			continue
		}
		parts.Go(func() {
			defer slots.Release(1)
			g.Carry(open, call)
		})
	}
}

// StandIn returns a listener that gives the address that it stands for as its own.
func StandIn(l net.Listener, addr netip.AddrPort) net.Listener { return standIn{l, addr} }

type standIn struct {
	net.Listener
	addr netip.AddrPort
}

func (l standIn) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

// OperatorsProxy follows HTTPS_PROXY and the like, which a keeper has from the operator. The function in
// net/http reads them only once, and the MCP library calls it before the keeper has set them.
func OperatorsProxy(u *url.URL) (*url.URL, error) {
	return httpproxy.FromEnvironment().ProxyFunc()(u)
}

// ProxyVariables lead programs to the proxy at an address, with the token that [WithToken] wants.
func ProxyVariables(address, token string) map[string]string {
	const loopback = "localhost,127.0.0.1,::1"
	env := map[string]string{"NO_PROXY": loopback, "no_proxy": loopback}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env[name] = "http://belay:" + token + "@" + address
	}
	return env
}

// WithToken passes on to a proxy only the requests that have the token.
func WithToken(token string, proxy http.Handler) http.Handler {
	want := []byte("Basic " + base64.StdEncoding.EncodeToString([]byte("belay:"+token)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), want) == 1 {
			proxy.ServeHTTP(w, r)
			return
		}
		const why = "belay's proxy wants the user and password that are in $HTTPS_PROXY"
		w.Header().Set("Proxy-Authenticate", `Basic realm="belay"`)
		http.Error(w, why, http.StatusProxyAuthRequired)
	})
}
