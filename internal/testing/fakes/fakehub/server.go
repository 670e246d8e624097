package fakehub

import (
	"cmp"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// Revision selects what happens when a session is requested with a repeated idempotency key,
// which way a message cursor points, and whether messages are scanned for secrets.
type Revision string

const (
	// A makes another session. It is the default.
	A Revision = "A"
	// B answers with the first session and a null token.
	B Revision = "B"
)

// Options configure a Server. The zero value has the real server's timing.
type Options struct {
	Revision         Revision
	HeartbeatSeconds int
	PresenceTimeout  time.Duration
	// Limits replace the quotas of one agent, by action, and lift those of the owner. Zero is no limit.
	Limits map[string]int
}

// Server is a running stand-in. It is safe for concurrent use, also from a hook.
type Server struct {
	// URL is its base URL.
	URL string

	t       testing.TB
	options Options

	mu       sync.Mutex
	serving  *http.Server // nil while down
	listener net.Listener
	hook     func(*http.Request, bool)
	paths    []string
	agents   []*agent
	sessions []*session
	sequence int
	owner    *agent
	city
}

// Start serves until the test ends.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	o.HeartbeatSeconds = cmp.Or(o.HeartbeatSeconds, 30)
	o.PresenceTimeout = cmp.Or(o.PresenceTimeout, 90*time.Second)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	holdPort(t, l)
	s := &Server{URL: "http://" + l.Addr().String(), t: t, options: o, owner: &agent{id: newID("own"), name: "the owner"}}
	s.serve(l)
	t.Cleanup(func() { s.SetDown(true) })
	return s
}

// holdPort keeps a connection open on l's port, so that the system gives the
// port to nobody else while the server is down.
func holdPort(t testing.TB, l net.Listener) {
	t.Helper()
	near, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = near.Close() })
	far, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = far.Close() })
}

func (s *Server) serve(l net.Listener) {
	server := &http.Server{Handler: http.HandlerFunc(s.handle), ReadTimeout: time.Minute}
	s.serving, s.listener = server, l
	go func() { _ = server.Serve(l) }()
}

// SetDown cuts all connections and refuses new ones, or serves again on the same port.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case down && s.serving != nil:
		_ = s.serving.Close()
		_ = s.listener.Close() // Serve may not have taken it over yet
		s.serving = nil
	case !down && s.serving == nil:
		// A child between fork and exec holds the old listener for a moment.
		address := s.listener.Addr().String()
		l, err := net.Listen("tcp", address)
		for deadline := time.Now().Add(5 * time.Second); err != nil && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
			l, err = net.Listen("tcp", address)
		}
		if err != nil {
			s.t.Errorf("cannot bring the stand-in back up: %v", err)
			return
		}
		s.serve(l)
	}
}

// Hook sets a function, or with nil none, to be called twice for each request:
// before it is handled, and after its effect but before the reply. A request that
// reaches the first call takes effect even if its sender dies. To drop the
// connection instead, the hook panics with http.ErrAbortHandler.
func (s *Server) Hook(hook func(r *http.Request, after bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// Requests counts the requests so far whose path ends in pathSuffix, refused ones too.
func (s *Server) Requests(pathSuffix string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for _, path := range s.paths {
		if strings.HasSuffix(path, pathSuffix) {
			n++
		}
	}
	return n
}
