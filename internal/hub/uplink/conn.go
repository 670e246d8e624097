package uplink

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/participant"
)

// ErrNoSession means that no session was open in the time that a call had.
var ErrNoSession = errors.New("the agent has no session, because the hub is out of reach; belay keeps trying")

// Closed is the error of every call after Close.
type Closed struct {
	Reason lifecycle.Reason
	Why    string
}

func (e Closed) Error() string { return e.Why }

// A Conn carries calls on whichever session is open. It is safe for concurrent use.
type Conn struct {
	// Replied, if set before the first call of Do, is told of each reply that Do returns.
	Replied func(path string, data json.RawMessage)

	signalled func(error)
	life      context.Context
	close     context.CancelCauseFunc

	session wait.Value[*participant.Session]

	mu     sync.Mutex
	barred map[string]bar // by request fingerprint
}

// New returns a Conn with no session. It calls signalled with each error that
// carries a signal. After Expired, it expects a call of Set.
func New(signalled func(error)) *Conn {
	c := &Conn{signalled: signalled, barred: map[string]bar{}}
	c.life, c.close = context.WithCancelCause(context.Background())
	return c
}

// Set makes s the open session. With nil, calls wait for the next one.
func (c *Conn) Set(s *participant.Session) { c.session.Set(s) }

// Close fails all calls, including those in flight. Only the first reason is kept.
func (c *Conn) Close(why Closed) { c.close(why) }

// Bind returns a context that also ends at Close, with a Closed as its cause.
func (c *Conn) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.life, func() { cancel(context.Cause(c.life)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Session returns the open session, once there is one.
func (c *Conn) Session(ctx context.Context) (*participant.Session, error) {
	for c.life.Err() == nil {
		s, changed := c.session.Watch()
		if s != nil {
			return s, nil
		}
		select {
		case <-changed:
		case <-c.life.Done():
		case <-ctx.Done():
			return nil, c.cause(ErrNoSession)
		}
	}
	return nil, context.Cause(c.life)
}

// cause returns why the connection is closed, or err if it is open.
func (c *Conn) cause(err error) error {
	if c.life.Err() != nil {
		return context.Cause(c.life)
	}
	return err
}

// Once makes one attempt, as soon as there is a session.
func (c *Conn) Once(ctx context.Context, r participant.Request) (json.RawMessage, error) {
	s, err := c.Session(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.Bind(ctx)
	defer cancel()
	data, err := s.Do(ctx, r)
	if participant.SignalOf(err) != "" {
		c.signalled(err)
	} else if err != nil {
		err = c.cause(err)
	}
	return data, err
}
