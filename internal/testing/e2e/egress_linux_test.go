package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

// fetchers are shell functions that ask the door for a URL: by a plain request,
// and through a tunnel, where the answer to a refused CONNECT is all they print.
const fetchers = `
	plain() { curl -sS --noproxy '' "$@"; }
	tunnel() { plain -p -D head "$@" || cat head; }
`

// eachLevelAlone runs a test at each level that filters, in a network with nothing but its own servers.
func eachLevelAlone(t *testing.T, test func(w *world, level string)) {
	t.Parallel()
	testenv.Program(t, "curl")
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			if t.Parallel(); isolated(t) {
				test(newWorld(t), level)
			}
		})
	}
}

// site is a server that remembers what it was asked.
type site struct {
	address string
	mu      sync.Mutex
	asked   []string
}

func (w *world) site(handle http.HandlerFunc) *site {
	s := &site{}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.asked = append(s.asked, r.Method+" "+r.RequestURI)
		s.mu.Unlock()
		handle(rw, r)
	}))
	w.Cleanup(server.Close)
	s.address = server.Listener.Addr().String()
	return s
}

func greet(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "hello %s%s\n", r.URL.Path, r.Header.Get("Proxy-Authorization"))
}

func (w *world) checkAsked(s *site, want ...string) {
	w.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.asked, want) {
		w.Errorf("%s was asked %q, want %q", s.address, s.asked, want)
	}
}

// checkRefused wants each rule, in order, in the trace and in what the agent was told.
func (w *world) checkRefused(name, told string, rules ...string) {
	w.Helper()
	var traced []string
	for _, e := range events[*run.Refused](w, name) {
		traced = append(traced, e.Rule)
	}
	if !slices.Equal(traced, rules) {
		w.Errorf("the trace has the rules %q, want %q", traced, rules)
	}
	for _, rule := range rules {
		var found bool
		if _, told, found = strings.Cut(told, fmt.Sprintf("add %q to [network] allow", rule)); !found {
			w.Fatalf("the agent was not told of %s each time", rule)
		}
	}
}

func TestEgressKeepsToTheAllowList(t *testing.T) {
	eachLevelAlone(t, func(w *world, level string) {
		listed, other := w.site(greet), w.site(greet)
		r := w.inside("a", "project", at(level)+fmt.Sprintf("[network]\nallow = [%q]\n", listed.address), fetchers+fmt.Sprintf(`
			plain %[1]s/plain; tunnel %[1]s/tunnel; curl -sS %[1]s/direct
			curl -s %[2]s/direct || echo no way round
			plain %[2]s/plain; tunnel %[2]s/tunnel
			plain -x "$BELAY_DOOR" -o /dev/null -w '%%{http_code} with no token\n' %[1]s/stranger`, listed.address, other.address))
		w.contains(r.stdout, "hello /plain\nhello /tunnel\nhello /direct\nno way round\n", "407 with no token")
		w.checkAsked(listed, "GET /plain", "GET /tunnel", "GET /direct")
		w.checkAsked(other)
		w.checkRefused("a", r.stdout, other.address, other.address)
	})
}

// insideWithNames runs a script under a belay whose only resolver is this hosts file.
func (w *world) insideWithNames(name, hosts, policy, script string) result {
	if os.Geteuid() != 0 {
		testenv.Missing(w.TB, "root")
	}
	w.write("hosts", hosts)
	w.write("nsswitch.conf", "hosts: files\n")
	const mounts = `for f in hosts nsswitch.conf; do mount --bind ../$f /etc/$f; done; exec "$@"`
	return w.start(w.program(testenv.Program(w.TB, "unshare"), slices.Concat(
		[]string{"--mount", "sh", "-ec", mounts, "sh", "belay", "run", "--name", name}, w.policy(policy), []string{"--", "sh", "-c", script})...))()
}

func TestEgressRefusesANameForAnUnlistedPrivateAddress(t *testing.T) {
	eachLevelAlone(t, func(w *world, level string) {
		listed, other := w.site(greet), w.site(greet)
		open, shut := strings.TrimPrefix(listed.address, "127.0.0.1"), strings.TrimPrefix(other.address, "127.0.0.1")
		r := w.insideWithNames("a", "127.0.0.1 www.site.test site.test\n",
			at(level)+fmt.Sprintf("[network]\nallow = [%q, %q, %q]\n", "*.site.test"+open, "*.site.test"+shut, listed.address),
			fetchers+fmt.Sprintf(`for way in plain tunnel; do $way www.site.test%[1]s/$way; $way site.test%[1]s; $way www.site.test%[2]s; done`, open, shut))
		w.contains(r.stdout, "hello /plain\n", "hello /tunnel\n", "it resolves to 127.0.0.1")
		w.checkAsked(listed, "GET /plain", "GET /tunnel")
		w.checkAsked(other)
		w.checkRefused("a", r.stdout, "site.test"+open, other.address, "site.test"+open, other.address)
	})
}

func TestEgressGoesThroughTheOperatorsProxy(t *testing.T) {
	const password = "proxy-s3cret"
	basic := base64.StdEncoding.EncodeToString([]byte("op:" + password))
	eachLevelAlone(t, func(w *world, level string) {
		// It plays the far end too.
		upstream := w.site(func(rw http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Proxy-Authorization"); got != "Basic "+basic || r.Host == "locked.test" {
				http.Error(rw, got, http.StatusProxyAuthRequired)
			} else if r.Method != http.MethodConnect {
				fmt.Fprintln(rw, "relayed")
			} else if c, buffered, err := http.NewResponseController(rw).Hijack(); err == nil {
				defer c.Close()
				_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n")
				_, _ = http.ReadRequest(buffered.Reader)
				_, _ = io.WriteString(c, "HTTP/1.0 200 OK\r\n\r\ntunnelled\n")
			}
		})
		proxy := "http://op:" + password + "@" + upstream.address
		w.env = append(w.env, "HTTPS_PROXY="+proxy, "http_proxy="+proxy, "NO_PROXY=direct.test")
		r := w.insideWithNames("a", "127.0.0.1 inner.test\n", at(level)+"[network]\nallow = [\"*.test\"]\n", fetchers+`
			plain far.test/a; tunnel far.test:443; plain locked.test; plain direct.test
			plain far.test:22; tunnel inner.test:443; env`)
		w.contains(r.stdout, "relayed\ntunnelled\n", "the upstream proxy answered 407", "cannot resolve direct.test")
		w.checkAsked(upstream, "GET http://far.test/a", "CONNECT far.test:443", "GET http://locked.test/")
		w.checkRefused("a", r.stdout, "far.test:22", "127.0.0.1:443")
		seen := r.stdout + r.stderr + w.belay("status", "--json") + w.sh(`find "$BELAY_STATE" \( -name 'trace*' -o -name '*.log' \) -type f -exec cat {} +`)
		if w.contains(seen, `"refused"`); strings.Contains(seen, password) || strings.Contains(seen, basic) {
			w.Errorf("the proxy's password is in:\n%s", seen)
		}
	})
}
