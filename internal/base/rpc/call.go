package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/belay/belay/internal/base/wait"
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
	callID := strconv.AppendUint(nil, c.lastID.Add(1), 10)
	encoded, err := encodeRequest(callID, method, params)
	if err != nil {
		return err
	}
	answer, err := c.call(ctx, callID, encoded)
	if err != nil {
		return err
	}
	if answer.Error != nil {
		return fromWire(answer.Error)
	}
	if err := json.Unmarshal(answer.Result, result); err != nil {
		return fmt.Errorf("cannot read the answer to %s: %w", method, err)
	}
	return nil
}

// Notify sends the call, and wants no answer.
func (m Method[P, R]) Notify(c *Conn, params P) error {
	encoded, err := encodeRequest(nil, string(m), params)
	if err != nil {
		return err
	}
	return c.send(encoded)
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

func (c *Conn) call(ctx context.Context, callID id, encoded []byte) (message, error) {
	if err := ctx.Err(); err != nil {
		return message{}, err
	}
	// The write may block, so it has a goroutine of its own, which ends with the connection at the latest.
	var answer message
	done := make(chan error, 1)
	go func() { done <- c.exchange(ctx, callID, encoded, &answer) }()
	var check <-chan time.Time
	if c.peer.Load() != nil {
		check = time.Tick(resumeInterval)
	}
	for {
		select {
		case err := <-done:
			return answer, err
		case <-ctx.Done():
			return message{}, ctx.Err()
		case <-check:
			c.ResumePeer()
		}
	}
}

func (c *Conn) exchange(ctx context.Context, callID id, encoded []byte, answer *message) error {
	answered := make(chan message, 1)
	defer c.expect(callID, answered)()
	if err := c.send(encoded); err != nil {
		// The caller is about to close the connection, so the answers to other calls are read first.
		wait.Sleep(c.open, lastReadTimeout)
		return err
	}
	select {
	case *answer = <-answered:
		return nil
	case <-ctx.Done():
		_ = cancelCall.Notify(c, callID) // if the connection has gone, so has the call
		return ctx.Err()
	case <-c.Done():
	}
	// A peer may answer, and close at once.
	select {
	case *answer = <-answered:
		return nil
	default:
		return ErrLost
	}
}

// expect has the answer to a call delivered, until forget is called.
func (c *Conn) expect(callID id, answered chan<- message) (forget func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending[string(callID)] = answered
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pending, string(callID))
	}
}

// deliver drops an answer that nobody waits for.
func (c *Conn) deliver(answer message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answered, ok := c.pending[string(answer.ID)]; ok {
		delete(c.pending, string(answer.ID))
		answered <- answer
	}
}

// None is no parameters, or no result.
type None struct{}
