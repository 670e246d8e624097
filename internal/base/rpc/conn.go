package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/unixsock"
)

const (
	// writeTimeout is how long a peer may leave its socket unread.
	writeTimeout = 10 * time.Second
	// lastReadTimeout is how long reading goes on after a write has failed, unless it reaches the end first.
	lastReadTimeout = time.Second
)

// cancelCall tells the peer that the caller has given up on the call with this ID.
// An older peer ignores it, and ends the call only when the connection ends.
const cancelCall Method[id, None] = "cancel"

// ErrCancelled is the cause of a handler's context when the caller has given up but the connection is still open.
var ErrCancelled = errors.New("the caller gave up")

// A Conn carries calls both ways.
type Conn struct {
	stream io.ReadWriteCloser
	// open ends with the connection.
	open   context.Context
	end    context.CancelFunc
	closed atomic.Bool
	// writing is held while a message is written.
	writing sync.Mutex

	handlers Handlers
	// lastID is the ID of the latest call made.
	lastID atomic.Uint64
	// peer is the process to resume, if there is one.
	peer atomic.Pointer[proc.ID]
	// serving is read-locked by each call that has yet to be answered.
	serving sync.RWMutex
	// held is what those calls count for, in bytes.
	held atomic.Int64

	mu sync.Mutex
	// cancels has an entry for each call that is being served.
	cancels map[string]context.CancelCauseFunc
	// pending has an entry for each call that was made here, and has no answer yet.
	pending map[string]chan<- message
}

// NewConn starts serving h on c.
func NewConn(c io.ReadWriteCloser, h Handlers) *Conn {
	if socket, ok := c.(net.Conn); ok {
		c = &writeDeadlineConn{Conn: socket}
	}
	conn := newConn(c, h)
	go conn.read(json.NewDecoder(c).Decode)
	return conn
}

func newConn(stream io.ReadWriteCloser, h Handlers) *Conn {
	c := &Conn{
		stream:   stream,
		handlers: h,
		cancels:  map[string]context.CancelCauseFunc{},
		pending:  map[string]chan<- message{},
	}
	c.open, c.end = context.WithCancel(context.Background())
	return c
}

// read takes messages until the connection ends, or one is not JSON-RPC.
func (c *Conn) read(decode func(any) error) {
	defer c.Close()
	for {
		var m message
		switch err := decode(&m); {
		case err != nil:
			return
		case m.Method != nil && m.Result == nil && m.Error == nil:
			c.dispatch(c.open, m)
		case m.Method == nil && (m.Result != nil || m.Error != nil):
			c.deliver(m)
		default:
			return
		}
	}
}

// send writes one message. It returns ErrLost if it cannot.
func (c *Conn) send(encoded []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.Ended() {
		return ErrLost
	}
	if _, err := c.stream.Write(append(encoded, '\n')); err != nil {
		return ErrLost
	}
	return nil
}

// NewSupervisorConn is NewConn for a Unix socket to the supervisor. It resumes a suspended
// supervisor, now and whenever a call has to wait.
func NewSupervisorConn(socket net.Conn, h Handlers) *Conn {
	pid, _ := unixsock.Peer(socket)
	conn := NewConn(socket, h)
	// A supervisor in another PID namespace cannot be found, and is only waited for.
	if supervisor, err := proc.Find(pid); err == nil {
		conn.SetPeer(supervisor)
		conn.ResumePeer()
	}
	return conn
}

// SetPeer names the process at the other end, so that a call that waits for it resumes it if it is suspended.
func (c *Conn) SetPeer(id proc.ID) { c.peer.Store(&id) }

// ResumePeer resumes the process that SetPeer named, if it is suspended.
func (c *Conn) ResumePeer() {
	if peer := c.peer.Load(); peer != nil {
		peer.Resume()
	}
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.open.Done() }

// Ended reports whether the connection has ended.
func (c *Conn) Ended() bool { return c.open.Err() != nil }

// Close ends the connection.
func (c *Conn) Close() {
	c.end()
	if c.closed.CompareAndSwap(false, true) {
		_ = c.stream.Close()
	}
}

// Drain closes the connection once the calls in progress are answered, or after limit.
func (c *Conn) Drain(limit time.Duration) {
	defer time.AfterFunc(limit, c.Close).Stop()
	c.serving.Lock()
	defer c.serving.Unlock()
	c.Close()
}

// writeDeadlineConn drops a peer that stops reading, so that it cannot block a writer for long.
type writeDeadlineConn struct {
	net.Conn
	lastRead sync.Once
}

func (c *writeDeadlineConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
	n, err := c.Conn.Write(p)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		_ = c.Close()
	case err != nil: // the peer has hung up, but its last answers may still be unread
		c.lastRead.Do(func() { _ = c.SetReadDeadline(time.Now().Add(lastReadTimeout)) })
	}
	return n, err
}
