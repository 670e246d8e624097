package herdr

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/unixsock"
)

const (
	maxRequest = 1 << 20
	ioTimeout  = 5 * time.Second
)

// StandIn plays herdr in the test's process. It can also show faults that the real one has only by chance.
type StandIn struct {
	socket  string
	t       testing.TB
	home    string
	workers sync.WaitGroup

	mu         sync.Mutex // herdr's main loop: one change at a time
	listener   net.Listener
	conns      map[net.Conn]bool
	protocol   int
	killed     bool
	calls      map[string]int
	refusals   map[string][]string // the error codes for the next calls of a method
	workspaces []*workspace
	panes      []*pane
	counter    int // of workspaces
	terminals  int
	ring       []event
	emitted    int
}

// StartStandIn is Start, but never gives the real herdr.
func StartStandIn(t testing.TB) *Server {
	t.Helper()
	if _, err := schemas(); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	s := &StandIn{
		socket: filepath.Join(dir, "herdr.sock"), t: t, home: dir,
		protocol: 20, conns: map[net.Conn]bool{}, calls: map[string]int{}, refusals: map[string][]string{},
	}
	s.listen()
	t.Cleanup(func() {
		s.mu.Lock()
		s.hangUp()
		for _, p := range s.panes {
			p.term.kill()
		}
		s.panes = nil
		s.mu.Unlock()
		s.workers.Wait()
	})
	return &Server{Socket: s.socket, StandIn: s, host: s, t: t}
}

func (s *StandIn) listen() {
	l, err := unixsock.Listen(s.socket)
	if err != nil {
		s.t.Fatal(err)
	}
	s.listener = l
	s.workers.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			s.workers.Go(func() { s.serve(l, conn) })
		}
	})
}

// hangUp drops the socket, its clients and the event ring.
func (s *StandIn) hangUp() {
	if s.listener != nil {
		_ = s.listener.Close()
	}
	for conn := range s.conns {
		_ = conn.Close()
	}
	s.listener, s.ring = nil, nil
}

type request struct {
	ID     *string         `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
}

type response struct {
	ID     string   `json:"id"`
	Result *result  `json:"result,omitempty"`
	Error  *failure `json:"error,omitempty"`
}

type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// serve answers one line. Only a subscription keeps the connection after that.
func (s *StandIn) serve(via net.Listener, conn net.Conn) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(ioTimeout))
	in := bufio.NewReader(io.LimitReader(conn, maxRequest+1))
	line, err := in.ReadBytes('\n')
	if err != nil || !utf8.Valid(line) || len(bytes.TrimSpace(line)) == 0 {
		return
	}
	s.check("request", line)
	var req request
	if json.Unmarshal(line, &req) != nil || req.ID == nil || req.Params == nil {
		s.write(conn, "error_response", response{Error: &failure{"invalid_request", "invalid request"}})
		return
	}

	s.mu.Lock()
	if s.listener != via {
		s.mu.Unlock()
		return
	}
	s.conns[conn] = true
	s.calls[req.Method]++
	res, failed := s.dispatch(req)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, conn)
	}()

	if failed != nil {
		s.write(conn, "error_response", response{ID: *req.ID, Error: failed})
		return
	}
	s.write(conn, "success_response", response{ID: *req.ID, Result: res})
	if res.subscribed != nil {
		s.stream(conn, in, res.subscribed)
	}
}

func (s *StandIn) write(conn net.Conn, kind string, value any) {
	line, err := json.Marshal(value)
	if err != nil {
		s.t.Error(err)
	}
	s.check(kind, line)
	_ = conn.SetWriteDeadline(time.Now().Add(ioTimeout))
	_, _ = conn.Write(append(line, '\n'))
}

func (s *StandIn) check(kind string, line []byte) {
	if err := validate(kind, line); err != nil {
		s.t.Errorf("herdr's schema refuses the %s %.300s: %.1000v", kind, line, err)
	}
}
