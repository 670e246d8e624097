package herdr

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"syscall"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/unixsock"
)

const (
	// callTimeout bounds every call, since herdr sets no deadline of its own.
	callTimeout = 30 * time.Second
	maxReply    = 16 << 20
)

type request struct {
	ID     string `json:"id"`
	Method string `json:"method"`
	Params any    `json:"params"`
}

type reply struct {
	Result json.RawMessage `json:"result"`
	Error  *apiError       `json:"error"`
}

type apiError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return fmt.Sprintf("%s (%s)", e.Message, e.Code) }

func (e *apiError) Is(target error) bool {
	return target == adapters.ErrGone && e.Code == "pane_not_found"
}

func hasCode(err error, code string) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && e.Code == code
}

// noServer reports whether a call failed before anything was sent.
func noServer(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

// notRun reports whether herdr is known not to have acted on a call. A server that is stopping, or
// handing over to another, still has its socket, and refuses what it has not yet begun.
func notRun(err error) bool { return noServer(err) || hasCode(err, "server_unavailable") }

type noParams struct{}

// target always names its pane: left out, herdr would take the focused one.
type target struct {
	PaneID string `json:"pane_id"`
}

// call makes one request, on a connection of its own as herdr demands. result may be nil.
func (a *Adapter) call(ctx context.Context, method string, params, result any) error {
	_, err := a.callServer(ctx, method, params, result)
	return err
}

// callServer is call, and also tells which process answered.
func (a *Adapter) callServer(ctx context.Context, method string, params, result any) (pid int, err error) {
	pid, err = a.exchange(ctx, method, params, result)
	if _, misshapen := errors.AsType[*json.UnmarshalTypeError](err); misshapen || hasCode(err, "invalid_request") {
		err = a.misunderstood(ctx, method, err)
	}
	return pid, err
}

func (a *Adapter) exchange(ctx context.Context, method string, params, result any) (pid int, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := a.send(ctx, method, params)
	if err != nil {
		return 0, cmp.Or(ctx.Err(), err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	pid, err = unixsock.Peer(conn)
	if err == nil {
		err = receive(json.NewDecoder(io.LimitReader(conn, maxReply)), result)
	}
	if err != nil {
		return 0, cmp.Or(ctx.Err(), err)
	}
	return pid, nil
}

// send has the line ready before it dials: herdr sleeps 100 ms if its first read finds nothing.
func (a *Adapter) send(ctx context.Context, method string, params any) (net.Conn, error) {
	line, err := json.Marshal(request{ID: "belay", Method: method, Params: params})
	if err != nil {
		return nil, err
	}
	conn, err := unixsock.Dial(ctx, a.socket)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write(append(line, '\n')); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func receive(lines *json.Decoder, result any) error {
	var r reply
	err := lines.Decode(&r)
	switch {
	case err != nil:
		return fmt.Errorf("herdr gave no answer: %w", err)
	case r.Error != nil:
		return r.Error
	case r.Result == nil:
		return errors.New("the answer is not herdr's")
	case result == nil:
		return nil
	}
	return json.Unmarshal(r.Result, result)
}
