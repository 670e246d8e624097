package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/belay/belay/internal/hint"
)

// ErrLost means that the connection ended before the answer. The call may have had its effect.
var ErrLost = errors.New("the connection to the supervisor was lost")

const (
	// writeTimeout is how long a peer may leave its socket unread.
	writeTimeout = 10 * time.Second
	// codeFailed is the JSON-RPC code of every error of belay's own.
	codeFailed = -32000
)

// A Method is a call with parameters P and result R.
type Method[P, R any] string

// Call makes the call, and waits for its answer.
func (m Method[P, R]) Call(ctx context.Context, c *Conn, params P) (result R, err error) {
	err = c.rpc.Call(ctx, string(m), params, &result)
	if remote, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		var data errorData
		if err = errors.New(remote.Message); remote.Data != nil && json.Unmarshal(*remote.Data, &data) == nil {
			err = hint.With(err, "%s", data.Hint)
		}
	} else if err != nil && ctx.Err() == nil {
		err = ErrLost
	}
	return result, err
}

// Notify sends the call, and wants no answer.
func (m Method[P, R]) Notify(c *Conn, params P) error {
	return c.rpc.Notify(context.Background(), string(m), params)
}

// Handle serves the method. A call runs in a goroutine of its own, with a
// context that ends with the connection. Notifications run in order, and must not block.
func (m Method[P, R]) Handle(h Handlers, serve func(context.Context, P) (R, error)) {
	h[string(m)] = func(ctx context.Context, raw *json.RawMessage) (any, error) {
		var params P
		if raw != nil {
			if err := json.Unmarshal(*raw, &params); err != nil {
				return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidParams, Message: fmt.Sprintf("cannot read the parameters of %s: %v", m, err)}
			}
		}
		return serve(ctx, params)
	}
}

// Handlers are the methods that one end serves.
type Handlers map[string]func(context.Context, *json.RawMessage) (any, error)

// Relay passes each call that has no handler of its own on to the Conn that next returns.
func (h Handlers) Relay(next func(ctx context.Context, method string) (*Conn, error)) {
	h[anyMethod] = func(ctx context.Context, params *json.RawMessage) (any, error) {
		method := ctx.Value(methodKey{}).(string)
		to, err := next(ctx, method)
		if err != nil {
			return nil, err
		}
		return Method[*json.RawMessage, json.RawMessage](method).Call(ctx, to, params)
	}
}

const anyMethod = "*"

type methodKey struct{}

type errorData struct {
	Hint string `json:"hint"`
}

// A Conn carries calls both ways.
type Conn struct {
	rpc      *jsonrpc2.Conn
	handlers Handlers
	// serving is read-locked by each call that has yet to be answered.
	serving sync.RWMutex
}

// NewConn starts serving h on c.
func NewConn(c io.ReadWriteCloser, h Handlers) *Conn {
	if socket, ok := c.(net.Conn); ok {
		c = impatient{socket}
	}
	conn := &Conn{handlers: h}
	conn.rpc = jsonrpc2.NewConn(context.Background(), jsonrpc2.NewPlainObjectStream(c), handler{conn},
		jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	return conn
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.rpc.DisconnectNotify() }

// Close ends the connection.
func (c *Conn) Close() { _ = c.rpc.Close() }

// Drain closes the connection once the calls in hand are answered, or after limit.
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
		serve, known, ctx = relay, true, context.WithValue(ctx, methodKey{}, req.Method)
	}
	switch {
	case req.Notif && known:
		_, _ = serve(ctx, req.Params)
	case req.Notif:
	case !known:
		_ = rpc.ReplyWithError(ctx, req.ID, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "this belay has no method " + req.Method})
	case h.serving.TryRLock():
		go func() {
			defer h.serving.RUnlock()
			if result, err := serve(ctx, req.Params); errors.Is(err, ErrLost) {
				go h.Drain(250 * time.Millisecond) // another call's answer may be about to go out
			} else if err != nil {
				_ = rpc.ReplyWithError(ctx, req.ID, wireError(err))
			} else {
				_ = rpc.Reply(ctx, req.ID, result)
			}
		}()
	}
}

func wireError(err error) *jsonrpc2.Error {
	if wire, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return wire
	}
	wire := &jsonrpc2.Error{Code: codeFailed, Message: err.Error()}
	if advice := hint.Of(err); advice != "" {
		wire.SetError(errorData{advice})
	}
	return wire
}

// impatient drops a peer that stops reading, so that it holds nobody up for long.
type impatient struct{ net.Conn }

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
	n, err := c.Conn.Write(p)
	if err != nil {
		_ = c.Close()
	}
	return n, err
}
