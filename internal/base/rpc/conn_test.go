package rpc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// pair returns a connection to a peer that serves h.
func pair(t *testing.T, h Handlers) *Conn {
	near, far := net.Pipe()
	caller := NewConn(near, nil)
	t.Cleanup(caller.Close)
	t.Cleanup(NewConn(far, h).Close)
	return caller
}

const block Method[None, None] = "block"

// blocking serves block until its context ends, and then reports the cause.
func blocking() (Handlers, <-chan error) {
	h, causes := Handlers{}, make(chan error, 2)
	block.Handle(h, func(ctx context.Context, _ None) (None, error) {
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return None{}, ctx.Err()
	})
	return h, causes
}

func TestACancelledCallEndsAtThePeer(t *testing.T) {
	for name, connect := range map[string]func(*testing.T, Handlers) *Conn{
		"directly": pair,
		"through a relay": func(t *testing.T, h Handlers) *Conn {
			next, relay := pair(t, h), Handlers{}
			relay.Relay(func(context.Context, string) (*Conn, error) { return next, nil })
			return pair(t, relay)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h, causes := blocking()
				conn := connect(t, h)
				go func() { _, _ = block.Call(t.Context(), conn, None{}) }()
				brief, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				if _, err := block.Call(brief, conn, None{}); !errors.Is(err, context.DeadlineExceeded) {
					t.Fatalf("the call gave %v", err)
				}
				synctest.Wait()
				if len(causes) != 1 {
					t.Fatalf("%d of the two calls ended, want the cancelled one alone", len(causes))
				}
				if cause := <-causes; !errors.Is(cause, ErrCancelled) {
					t.Errorf("it ended because of %v", cause)
				}
			})
		})
	}
}

func TestALostConnectionIsNotACancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, causes := blocking()
		conn := pair(t, h)
		time.AfterFunc(time.Second, conn.Close)
		if _, err := block.Call(t.Context(), conn, None{}); !errors.Is(err, ErrLost) {
			t.Errorf("the call gave %v", err)
		}
		if cause := <-causes; errors.Is(cause, ErrCancelled) {
			t.Error("the handler was told that the caller gave up")
		}
	})
}

func TestAPeerThatDoesNotReadHoldsNoCallPastItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		conn := NewConn(near, nil)
		defer conn.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		if err := conn.Ping(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("after %s the ping gave %v", time.Since(start), err)
		}
	})
}

func TestEncodingErrorsAreNotALostConnection(t *testing.T) {
	h := Handlers{}
	Method[float64, float64]("log").Handle(h, func(_ context.Context, x float64) (float64, error) {
		return math.Log(x), nil
	})
	conn := pair(t, h)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, badParams := Method[float64, float64]("log").Call(ctx, conn, math.NaN())
	_, badAnswer := Method[float64, float64]("log").Call(ctx, conn, -1)
	_, wrongType := Method[float64, string]("log").Call(ctx, conn, 1)
	for want, err := range map[string]error{
		"cannot encode the parameters of log: json": badParams,
		"cannot encode the answer to log: json":     badAnswer,
		"cannot read the answer to log: json":       wrongType,
	} {
		if err == nil || errors.Is(err, ErrLost) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := conn.Ping(ctx); err != nil {
		t.Errorf("afterwards the connection gives %v", err)
	}
}

// A peer of any version ignores a notification that it does not know, but would answer a call.
func TestCancelIsANotificationOnTheWire(t *testing.T) {
	near, far := net.Pipe()
	conn := NewConn(near, nil)
	defer conn.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = block.Call(ctx, conn, None{}) }()
	var call, next struct {
		Method     string
		ID, Params json.RawMessage
	}
	messages := json.NewDecoder(far)
	err := messages.Decode(&call)
	cancel()
	err = errors.Join(err, messages.Decode(&next))
	if err != nil || next.Method != "cancel" || next.ID != nil || string(next.Params) != string(call.ID) {
		t.Errorf("%v: %s was followed by %s", err, call, next)
	}
}

// Other programs may speak to the control socket, with IDs of their own.
func TestWhatAPeerSendsIsAnsweredOrEndsTheConnection(t *testing.T) {
	h := Handlers{}
	Method[*int, *int]("echo").Handle(h, func(_ context.Context, n *int) (*int, error) { return n, nil })
	for sent, want := range map[string]string{
		`{"jsonrpc":"2.0","id":"a","method":"echo","params":7}`:                    `{"jsonrpc":"2.0","id":"a","result":7}`,
		`{"id":0,"method":"echo"}`:                                                 `{"jsonrpc":"2.0","id":0,"result":null}`,
		`{"method":"echo"} {"id":9,"result":1}{"id":2,"method":"echo","params":3}`: `{"jsonrpc":"2.0","id":2,"result":3}`,
		`{"id":1,"method":"x"}`:                                                    `{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"this belay has no method x"}}`,
		`{"id":1}`:                                                                 "",
		`{"id":1,"method":"echo","result":1}`:                                      "",
		`hello`:                                                                    "",
	} {
		near, far := net.Pipe()
		conn := NewConn(near, h)
		go func() { _, _ = far.Write([]byte(sent)) }()
		if got, _ := bufio.NewReader(far).ReadString('\n'); strings.TrimSpace(got) != want {
			t.Errorf("%s got %s, want %s", sent, got, want)
		}
		conn.Close()
	}
}

func TestAnAnswerJustBeforeTheEndIsNotLost(t *testing.T) {
	for range 200 {
		near, far := net.Pipe()
		go func() {
			_, _ = bufio.NewReader(far).ReadString('\n')
			_, _ = far.Write([]byte(`{"id":1,"result":{}}`))
			_ = far.Close()
		}()
		if _, err := block.Call(t.Context(), NewConn(near, nil), None{}); err != nil {
			t.Fatal(err)
		}
	}
}

// splitConn writes to another pipe than it reads, so that its peer can hang up on one direction at a time.
type splitConn struct {
	net.Conn
	out io.Writer
}

func (c splitConn) Write(p []byte) (int, error) { return c.out.Write(p) }

func TestAnAnswerOutlastsAWriteToAPeerThatHasHungUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, answers := net.Pipe()
		calls, out := io.Pipe()
		conn := NewConn(splitConn{near, out}, nil)
		later := make(chan error, 1)
		go func() {
			_, _ = bufio.NewReader(calls).ReadString('\n')
			_ = calls.Close()
			go func() {
				later <- conn.Ping(t.Context())
				conn.Close() // as a caller does before it dials again
			}()
			synctest.Wait()
			_, _ = answers.Write([]byte(`{"id":1,"result":{}}`))
		}()
		if _, err := block.Call(t.Context(), conn, None{}); err != nil {
			t.Errorf("the first call gave %v", err)
		}
		if err := <-later; !errors.Is(err, ErrLost) {
			t.Errorf("the later call gave %v", err)
		}
	})
}

func TestAFailedWriteEndsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		calls, out := io.Pipe()
		_ = calls.Close()
		conn := NewConn(splitConn{near, out}, nil)
		defer conn.Close()
		err := block.Notify(conn, None{})
		time.Sleep(2 * lastReadTimeout)
		if !errors.Is(err, ErrLost) || !conn.Ended() {
			t.Errorf("the write gave %v, and the connection has ended: %t", err, conn.Ended())
		}
	})
}
