package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/unixsock"
)

// writeTimeout is how long a peer may leave its socket unread.
const writeTimeout = 10 * time.Second

// cancelCall tells the peer that the caller has given up on the call with this ID.
// An older peer ignores it, and ends the call only when the connection ends.
const cancelCall Method[jsonrpc2.ID, None] = "cancel"

// ErrCancelled is the cause of a handler's context when the caller has given up but the connection is still open.
var ErrCancelled = errors.New("the caller gave up")

// Handle serves the method. A call runs in a goroutine of its own, with a context that ends when
// it is answered or cancelled, or with the connection. Notifications run in order, and must not block.
func (m Method[P, R]) Handle(h Handlers, serve func(context.Context, P) (R, error)) {
	h[string(m)] = func(ctx context.Context, raw *json.RawMessage) (any, error) {
		var params P
		if raw != nil {
			if err := json.Unmarshal(*raw, &params); err != nil {
				message := fmt.Sprintf("cannot read the parameters of %s: %v", m, err)
				return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidParams, Message: message}
			}
		}
		return serve(ctx, params)
	}
}

// Handlers are the methods that one end serves.
type Handlers map[string]handlerFunc

type handlerFunc = func(context.Context, *json.RawMessage) (any, error)

// Relay passes each call that has no handler of its own on to the Conn that next returns.
func (h Handlers) Relay(next func(ctx context.Context, method string) (*Conn, error)) {
	h.Otherwise(func(ctx context.Context, method string, params *json.RawMessage) (json.RawMessage, error) {
		to, err := next(ctx, method)
		if err != nil {
			return nil, err
		}
		return Method[*json.RawMessage, json.RawMessage](method).Call(ctx, to, params)
	})
}

const anyMethod = "*"

type (
	methodKey      struct{}
	connContextKey struct{}
)

// ConnContext takes a call's context, and returns one that ends only with the
// connection. It is for work that a handler starts and later calls pick up.
func ConnContext(call context.Context) context.Context {
	return call.Value(connContextKey{}).(context.Context)
}

// A Conn carries calls both ways.
type Conn struct {
	rpc      *jsonrpc2.Conn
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
	cancels map[jsonrpc2.ID]context.CancelCauseFunc
}

// NewConn starts serving h on c.
func NewConn(c io.ReadWriteCloser, h Handlers) *Conn {
	if socket, ok := c.(net.Conn); ok {
		c = writeDeadlineConn{socket}
	}
	conn := newConn(h)
	conn.start(jsonrpc2.NewPlainObjectStream(c))
	return conn
}

func newConn(h Handlers) *Conn {
	return &Conn{handlers: h, cancels: map[jsonrpc2.ID]context.CancelCauseFunc{}}
}

func (c *Conn) start(stream jsonrpc2.ObjectStream) {
	c.rpc = jsonrpc2.NewConn(context.Background(), stream, handler{c},
		jsonrpc2.SetLogger(slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)))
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
func (c *Conn) Done() <-chan struct{} { return c.rpc.DisconnectNotify() }

// Ended reports whether the connection has ended.
func (c *Conn) Ended() bool {
	select {
	case <-c.Done():
		return true
	default:
		return false
	}
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.rpc.Close() }

// Drain closes the connection once the calls in progress are answered, or after limit.
func (c *Conn) Drain(limit time.Duration) {
	defer time.AfterFunc(limit, c.Close).Stop()
	c.serving.Lock()
	defer c.serving.Unlock()
	c.Close()
}

type handler struct{ *Conn }

func (h handler) Handle(ctx context.Context, rpc *jsonrpc2.Conn, req *jsonrpc2.Request) {
	serve, known := h.handlers[req.Method]
	if relay := h.handlers[anyMethod]; relay != nil && !req.Notif && (!known || req.Method == anyMethod) {
		serve, known = relay, true
		ctx = context.WithValue(ctx, methodKey{}, req.Method)
	}
	switch {
	case req.Notif && req.Method == string(cancelCall):
		h.cancel(req.Params)
	case req.Notif && known:
		_, _ = serve(ctx, req.Params)
	case req.Notif: // an unknown notification is ignored
	case !known:
		message := "this belay has no method " + req.Method
		unknown := &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: message}
		// A write from here would keep this end from reading, while the peer may be doing the same.
		answered := h.hold(req)
		go func() {
			defer answered()
			_ = rpc.ReplyWithError(ctx, req.ID, unknown)
		}()
	case h.serving.TryRLock(): // this fails during Drain, and the caller then sees the connection close
		// The call is registered before the next message is read, which may cancel it.
		ctx, release := h.register(ctx, req.ID)
		answered := h.hold(req)
		go func() {
			defer answered()
			defer h.serving.RUnlock()
			defer release()
			h.answer(ctx, rpc, req, serve)
		}()
	}
}

// register returns the context of a call, and what releases it.
func (h handler) register(conn context.Context, id jsonrpc2.ID) (call context.Context, release func()) {
	call, cancel := context.WithCancelCause(context.WithValue(conn, connContextKey{}, conn))
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cancels[id] = cancel
	return call, func() {
		cancel(nil)
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.cancels, id)
	}
}

func (h handler) cancel(params *json.RawMessage) {
	var id jsonrpc2.ID
	if params == nil || json.Unmarshal(*params, &id) != nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if cancel, ok := h.cancels[id]; ok {
		cancel(ErrCancelled)
	}
}

func (h handler) answer(ctx context.Context, rpc *jsonrpc2.Conn, req *jsonrpc2.Request, serve handlerFunc) {
	result, err := serve(ctx, req.Params)
	if errors.Is(err, ErrLost) {
		// The handler lost a connection of its own, so pass that on. Another call's answer may be about to go out.
		go h.Drain(250 * time.Millisecond)
		return
	}
	response := &jsonrpc2.Response{ID: req.ID}
	if err != nil {
		response.Error = toWire(err)
	} else if err := response.SetResult(result); err != nil {
		response.Error = toWire(fmt.Errorf("cannot encode the answer to %s: %w", req.Method, err))
	}
	_ = rpc.SendResponse(ctx, response)
}

// writeDeadlineConn drops a peer that stops reading, so that it cannot block a writer for long.
type writeDeadlineConn struct{ net.Conn }

func (c writeDeadlineConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
	n, err := c.Conn.Write(p)
	if err != nil {
		_ = c.Close()
	}
	return n, err
}
