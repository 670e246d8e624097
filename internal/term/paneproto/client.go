package paneproto

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/unixsock"
)

var (
	// ErrNoServer means that nothing listens, so the request was not sent.
	ErrNoServer = errors.New("no server listens")
	// ErrNoReply means that the server hung up. The request may have taken effect.
	ErrNoReply = errors.New("the server closed the connection without a reply")
)

// Conn is a connection whose request has been answered. A streaming method
// goes on using it.
type Conn struct {
	*net.UnixConn
	// In holds what follows the reply.
	In *bufio.Reader
}

// Call makes one request, once. A refusal is an [*Error].
func Call[R any](ctx context.Context, socket, method string, p Params) (R, error) {
	c, result, err := Start[R](ctx, socket, method, p)
	if err == nil {
		_ = c.Close()
	}
	return result, err
}

// Start is Call, but leaves the connection open. ctx bounds only the wait for the reply.
func Start[R any](ctx context.Context, socket, method string, p Params) (*Conn, R, error) {
	var reply Reply[R]
	c, err := dial(ctx, socket)
	if err != nil {
		return nil, reply.Result, err
	}
	stopClosing := context.AfterFunc(ctx, func() { _ = c.Close() })
	var line []byte
	err = json.NewEncoder(c).Encode(Request{JSONRPC: "2.0", ID: 1, Method: method, Params: p})
	if err == nil {
		line, err = c.In.ReadBytes('\n')
	}
	cancelled := !stopClosing()
	switch {
	case cancelled:
		err = ctx.Err()
	case err != nil:
		err = ErrNoReply
	default:
		err = reply.decode(method, line)
	}
	if err != nil {
		_ = c.Close()
		return nil, reply.Result, err
	}
	return c, reply.Result, nil
}

// decode fills in the reply, and returns the refusal that it holds, if any.
func (r *Reply[R]) decode(method string, line []byte) error {
	if err := json.Unmarshal(line, r); err != nil {
		return fmt.Errorf("cannot decode the reply to %s: %w", method, err)
	}
	if r.Error != nil {
		return r.Error
	}
	return nil
}

// ServerPID asks the kernel which process listens on the socket.
func ServerPID(ctx context.Context, socket string) (int, error) {
	c, err := dial(ctx, socket)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	return unixsock.Peer(c.UnixConn)
}

func dial(ctx context.Context, socket string) (*Conn, error) {
	for {
		c, err := unixsock.Dial(ctx, socket)
		switch {
		case err == nil:
			return &Conn{c.(*net.UnixConn), bufio.NewReader(c)}, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ECONNREFUSED):
			return nil, ErrNoServer
		case !errors.Is(err, syscall.EAGAIN):
			return nil, err
		}
		time.Sleep(5 * time.Millisecond) // the listener's backlog is full
	}
}
