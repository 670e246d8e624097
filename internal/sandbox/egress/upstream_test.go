package egress

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/net/http/httpproxy"

	"github.com/belay/belay/internal/base/relay"
	"github.com/belay/belay/policies"
)

const (
	proxyAddress = "10.9.9.9:3128"
	proxyURL     = "http://op:s3cret%2F@" + proxyAddress
)

var proxyPassword = base64.StdEncoding.EncodeToString([]byte("op:s3cret/"))

// corporate is an upstream proxy that wants its password, and repeats a wrong one.
func (r *rig) corporate(w http.ResponseWriter, request *http.Request) {
	r.note("upstream %s %s", request.Method, request.Host)
	if got := request.Header.Get("Proxy-Authorization"); got != "Basic "+proxyPassword {
		http.Error(w, "wrong: "+got, http.StatusProxyAuthRequired)
	} else if request.Method != http.MethodConnect {
		request.Header, request.RequestURI = nil, strings.TrimPrefix(request.RequestURI, "http://"+request.Host)
		answer(w, request)
	} else if origin, err := net.Dial("tcp", r.origin.Listener.Addr().String()); err == nil {
		c, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(c, "HTTP/1.1 200 OK\r\n\r\n")
		relay.Join(r.Context(), c, origin)
	}
}

func behind(t *testing.T, proxy string, rules ...string) *rig {
	r := newRig(t, rules...)
	r.servers[proxyAddress] = r.serve(http.HandlerFunc(r.corporate))
	r.gate.Upstream = (&httpproxy.Config{HTTPProxy: proxy, HTTPSProxy: proxy, NoProxy: "direct.test"}).ProxyFunc()
	return r
}

var methods = map[string]string{plain: "GET", tunnel: "CONNECT"}

func TestUpstreamIsGivenTheNameWhetherOrNotItResolvesHere(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		r := behind(t, proxyURL, "*.test")
		r.names["a.test"] = outside
		for _, host := range []string{"a.test", "unknown.test"} {
			r.reaches(way, host+":443")
			r.did("resolve "+host, "dial "+proxyAddress, "upstream "+methods[way]+" "+host+":443")
		}
	})
}

func TestEachSchemeHasItsOwnUpstream(t *testing.T) {
	r := behind(t, proxyURL, "a.test")
	r.servers["web.test:80"] = r.servers[proxyAddress]
	r.gate.Upstream = (&httpproxy.Config{HTTPProxy: "op:s3cret%2F@web.test", HTTPSProxy: proxyURL}).ProxyFunc()
	r.reaches(plain, "a.test")
	r.did("resolve a.test", "dial web.test:80", "upstream GET a.test")
	r.reaches(tunnel, "a.test:80")
	r.did("resolve a.test", "dial web.test:80", "upstream CONNECT a.test:80")
	r.reaches(tunnel, "a.test:443")
	r.did("resolve a.test", "dial "+proxyAddress, "upstream CONNECT a.test:443")
}

func TestNoProxyAndLoopbackGoDirect(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		r := behind(t, proxyURL, "*.test", "127.0.0.1:80")
		r.names = map[string]string{"direct.test": outside, "here.test": "127.0.0.1"}
		for host, addr := range r.names {
			r.reaches(way, host+":80")
			r.did("resolve "+host, "dial "+addr+":80")
		}
	})
}

func TestUpstreamWidensNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		r := behind(t, proxyURL, "*")
		r.refuses(way, "a.test:22", "a.test:22")
		r.refuses(way, proxyAddress, proxyAddress)
		r.did("refuse a.test:22 for a.test:22", "refuse "+proxyAddress+" for "+proxyAddress)
		for _, addrs := range []string{"10.0.0.7", outside + " 10.0.0.7"} {
			r.names["a.test"] = addrs
			r.refuses(way, "a.test:80", "10.0.0.7:80")
			r.did("resolve a.test", "refuse a.test:80 for 10.0.0.7:80")
		}
		for _, host := range []string{"127.1", "2130706433", "0x7f000001", "0177.0.0.1", "a.localhost"} {
			r.fails(way, host+":80", http.StatusBadGateway, "cannot resolve")
			r.did("resolve " + host)
		}
	})
}

func TestRecheckCutsAConnectionThroughTheUpstream(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		r := behind(t, proxyURL, "a.test")
		got := r.get(way, "a.test:80", "/stream")
		r.allow()
		r.gate.Recheck()
		r.isCut(got.rest)
		r.did("resolve a.test", "dial "+proxyAddress, "upstream "+methods[way]+" a.test:80", "refuse a.test:80 for a.test:80")
	})
}

func TestAnUpstreamOverTLSIsVerified(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		r := behind(t, "https://op:s3cret%2F@127.0.0.1", "a.test")
		server := httptest.NewUnstartedServer(http.HandlerFunc(r.corporate))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		r.servers["127.0.0.1:443"], r.gate.roots = server, x509.NewCertPool()
		r.fails(way, "a.test:80", http.StatusBadGateway, "certificate")
		r.did("resolve a.test", "dial 127.0.0.1:443")
		r.gate.roots.AddCert(server.Certificate())
		r.reaches(way, "a.test:80")
	})
}

func TestNoFailureShowsThePasswordOrGoesDirect(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		for proxy, says := range map[string]string{
			"http://op:s3cret@" + proxyAddress:    "407 Proxy Authentication Required",
			"http://op:s3cret@down.test:1":        "cannot reach the upstream proxy: connection refused",
			"socks5://op:s3cret@" + proxyAddress:  "HTTP_PROXY is not an http or https URL",
			"http://s3cret:12/34@" + proxyAddress: "percent-encoded",
			"http://op:s3cret#@" + proxyAddress:   "percent-encoded",
			"":                                    "HTTP_PROXY is not",
		} {
			r := behind(t, proxy, "a.test")
			r.names["a.test"], r.servers["down.test:1"] = outside, nil
			if proxy == "" {
				r.gate.Upstream = func(*url.URL) (*url.URL, error) { return nil, errors.New("cannot parse " + proxyURL) }
			}
			got := r.fails(way, "a.test:80", http.StatusBadGateway, says)
			if all := fmt.Sprint(got.header, got.text); strings.Contains(all, "s3cret") || strings.Contains(all, proxyPassword[:12]) {
				t.Errorf("the password is in %s", all)
			}
		}
	})
}

func TestTraceIsKeptFromTheUpstream(t *testing.T) {
	r := behind(t, proxyURL, "a.test")
	if got := r.ask(r.connect(r.door.Listener), "TRACE", "http://a.test/", doorHeaders); got.code != http.StatusBadGateway {
		t.Errorf("got %d %q", got.code, got.text)
	}
	r.did("resolve a.test")
}

func TestBytesThatComeWithTheUpstreamsAnswerAreKept(t *testing.T) {
	r := behind(t, proxyURL, "a.test:22")
	r.echoAtEnd("HTTP/1.0 200 OK\r\n\r\nSSH-2.0\r\n")
	c := r.connect(r.door.Listener)
	r.ask(c, "CONNECT", "a.test:22", doorHeaders)
	if got := r.finish(c, "bye"); !strings.HasPrefix(got, "SSH-2.0\r\n") || !strings.HasSuffix(got, "bye") {
		t.Errorf("got %q", got)
	}
}

func TestSilenceFromNameServerAndUpstreamEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rule, _ := policies.ParseRule("a.test")
		g := &Gate{
			Network:  func() policies.Network { return policies.Network{Allow: []policies.Rule{rule}} },
			Upstream: func(*url.URL) (*url.URL, error) { return url.Parse(proxyURL) },
			Resolve: func(ctx context.Context, _, _ string) ([]netip.Addr, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			},
			dial: func(context.Context, string, string) (net.Conn, error) {
				c, _ := net.Pipe()
				return c, nil
			},
		}
		if _, err := g.Dial(t.Context(), "tcp", "a.test:443"); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "through the upstream") {
			t.Errorf("got %v", err)
		}
	})
}
