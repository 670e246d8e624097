package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/policies"
)

// outside is an address that is kept for documentation, and that the gate takes for public.
const outside = "203.0.113.7"

// rig is a gate in a world of its own. Whatever address the gate dials is noted,
// and leads to one of the rig's servers on loopback. No name is really resolved.
type rig struct {
	*testing.T
	gate         *Gate
	door, origin *httptest.Server
	// names are what resolves, and servers what answers in place of origin.
	names   map[string]string
	servers map[string]*httptest.Server

	mu      sync.Mutex
	network policies.Network
	// log has each lookup, dial and refusal, and what an upstream was asked.
	log []string
}

func newRig(t *testing.T, rules ...string) *rig {
	r := &rig{T: t, names: map[string]string{}, servers: map[string]*httptest.Server{}}
	r.allow(rules...)
	r.gate = &Gate{
		Network: func() policies.Network {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.network
		},
		Refused: func(refusal run.Refusal) { r.note("refuse %s for %s", refusal.Target, refusal.Rule) },
		Resolve: func(_ context.Context, _, host string) (found []netip.Addr, err error) {
			r.note("resolve %s", host)
			for text := range strings.FieldsSeq(r.names[host]) {
				found = append(found, netip.MustParseAddr(text))
			}
			if found == nil {
				err = errors.New("no such host")
			}
			return found, err
		},
		dial: func(_ context.Context, _, address string) (net.Conn, error) {
			r.note("dial %s", address)
			server, special := r.servers[address]
			if !special {
				server = r.origin
			} else if server == nil {
				return nil, errors.New("connection refused")
			}
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}
	r.origin, r.door = r.serve(http.HandlerFunc(answer)), r.serve(r.gate.Proxy())
	return r
}

// answer repeats the request, and at /stream goes on for as long as the client stays.
func answer(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "hello %s%s%s\n", r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"))
	if r.URL.Path == "/stream" {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

func (r *rig) serve(h http.Handler) *httptest.Server {
	s := httptest.NewServer(h)
	r.Cleanup(s.Close)
	return s
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) allow(rules ...string) {
	var n policies.Network
	for _, text := range rules {
		rule, err := policies.ParseRule(text)
		r.must(err)
		n.Allow = append(n.Allow, rule)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.network = n
}

func (r *rig) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, fmt.Sprintf(format, args...))
}

// did checks all that has happened since it was last called.
func (r *rig) did(want ...string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.log, want) {
		r.Errorf("the gate did %q, want %q", r.log, want)
	}
	r.log = nil
}

// client is an agent's connection.
type client struct {
	*net.TCPConn
	in *bufio.Reader
}

func (r *rig) connect(l net.Listener) client {
	c, err := net.Dial("tcp", l.Addr().String())
	r.must(err)
	r.Cleanup(func() { _ = c.Close() })
	r.must(c.SetDeadline(time.Now().Add(testenv.Patience)))
	return client{c.(*net.TCPConn), bufio.NewReader(c)}
}

// A reply's text is its first line, and rest is what follows.
type reply struct {
	code   int
	header http.Header
	text   string
	rest   io.Reader
}

func (r *rig) ask(c client, method, uri, headers string) reply {
	r.Helper()
	fmt.Fprintf(c, "%s %s HTTP/1.1\r\n%s\r\n", method, uri, headers)
	answer, err := http.ReadResponse(c.in, &http.Request{Method: method}) //nolint:bodyclose // the connection is closed
	r.must(err)
	got, body := reply{code: answer.StatusCode, header: answer.Header}, bufio.NewReader(answer.Body)
	if got.rest = body; method != http.MethodConnect || got.code != http.StatusOK {
		got.text, _ = body.ReadString('\n')
	}
	return got
}

const (
	plain  = "plain"
	tunnel = "tunnel"
	// doorHeaders lie about the host, and carry the door's own password.
	doorHeaders = "Host: decoy.test\r\nProxy-Authorization: Basic ZG9vcg==\r\n"
)

// get fetches a path through the door, in one of the two ways.
func (r *rig) get(way, target, path string) reply {
	r.Helper()
	c := r.connect(r.door.Listener)
	if way == plain {
		return r.ask(c, "GET", "http://"+target+path, doorHeaders)
	}
	if got := r.ask(c, "CONNECT", target, doorHeaders); got.code != http.StatusOK {
		return got
	}
	return r.ask(c, "GET", path, "Host: "+target+"\r\n")
}

func (r *rig) reaches(way, target string) {
	r.Helper()
	if got := r.get(way, target, "/a?b;c"); got.code != http.StatusOK || got.text != "hello "+target+"/a?b;c\n" {
		r.Errorf("%s: got %d %q", target, got.code, got.text)
	}
}

func (r *rig) fails(way, target string, code int, says string) reply {
	r.Helper()
	got := r.get(way, target, "/")
	if got.code != code || !strings.Contains(got.text, says) {
		r.Errorf("%s: got %d %q, want %d and %q", target, got.code, got.text, code, says)
	}
	return got
}

func (r *rig) refuses(way, target, rule string) {
	r.Helper()
	got := r.fails(way, target, http.StatusForbidden, fmt.Sprintf("add %q to [network] allow", rule))
	if header := got.header.Get("X-Belay-Refusal"); header+"\n" != got.text {
		r.Errorf("%s: the header says %q", target, header)
	}
}

func bothWays(t *testing.T, test func(t *testing.T, way string)) {
	for _, way := range []string{plain, tunnel} {
		t.Run(way, func(t *testing.T) { test(t, way) })
	}
}
