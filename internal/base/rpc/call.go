package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sourcegraph/jsonrpc2"
)

// resumeInterval is how often a waiting call checks that its peer is not suspended.
const resumeInterval = time.Second

// A Method is a call with parameters P and result R.
type Method[P, R any] string

// A Caller carries calls to whoever serves them. It chooses their encoding. [Conn] is one.
type Caller interface {
	// Invoke sends params, waits for the answer, and decodes it into the value that result points to.
	Invoke(ctx context.Context, method string, params, result any) error
}

// Call makes the call, and waits for its answer.
func (m Method[P, R]) Call(ctx context.Context, c Caller, params P) (result R, err error) {
	err = c.Invoke(ctx, string(m), params, &result)
	return result, err
}

// Invoke implements [Caller]. If ctx ends first it returns at once, even
// when the peer has stopped reading, and the peer is told to cancel.
func (c *Conn) Invoke(ctx context.Context, method string, params, result any) error {
	request, err := json.Marshal(params)
	if err != nil {
		return fmt.Errorf("cannot encode the parameters of %s: %w", method, err)
	}
	answer, err := c.call(ctx, method, request)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(answer, result); err != nil {
		return fmt.Errorf("cannot read the answer to %s: %w", method, err)
	}
	return nil
}

// Notify sends the call, and wants no answer.
func (m Method[P, R]) Notify(c *Conn, params P) error {
	return c.rpc.Notify(context.Background(), string(m), params)
}

// Ping returns nil once the peer has shown that it reads and answers.
func (c *Conn) Ping(ctx context.Context) error {
	// No version serves this method, so every version answers at once that it does not know it.
	_, err := Method[None, None]("ping").Call(ctx, c, None{})
	if err != nil && (errors.Is(err, ErrLost) || errors.Is(err, ctx.Err())) {
		return err
	}
	return nil
}

func (c *Conn) call(ctx context.Context, method string, request json.RawMessage) (json.RawMessage, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var answer json.RawMessage
	// The write may block, so it has a goroutine of its own, which ends with the connection at the latest.
	done := make(chan error, 1)
	go func() { done <- c.exchange(ctx, method, request, &answer) }()
	var check <-chan time.Time
	if c.peer.Load() != nil {
		check = time.Tick(resumeInterval)
	}
	for {
		select {
		case err := <-done:
			return answer, err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-check:
			c.ResumePeer()
		}
	}
}

func (c *Conn) exchange(ctx context.Context, method string, request json.RawMessage, answer *json.RawMessage) error {
	id := jsonrpc2.ID{Num: c.lastID.Add(1)}
	err := c.rpc.Call(ctx, method, request, answer, jsonrpc2.PickID(id))
	if remote, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return fromWire(remote)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		_ = cancelCall.Notify(c, id) // if the connection has gone, so has the call
		return ctx.Err()
	}
	return ErrLost
}

// None is no parameters, or no result.
type None struct{}
