package service

import (
	"context"
	"errors"
	"sync"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/store/control"
)

// A Dialer reaches the supervisor of one state directory.
type Dialer interface {
	// Dial opens a new connection. If it has to start a supervisor, exitWhenIdle makes that
	// supervisor stay only if it gets a background agent.
	Dial(ctx context.Context, exitWhenIdle bool) (*rpc.Conn, error)
	// Describe adds what the Dialer knows about the other end to the error of a call. err is not nil.
	Describe(err error) error
	// InDoubt reports whether a prompt whose call failed with err needs the warning that it may
	// have been typed. err is not nil.
	InDoubt(err error) bool
}

// A Connection is one connection that all of a client's calls share. It dials at the first call,
// and again after the connection is lost. It is safe for concurrent use.
type Connection struct {
	dialer Dialer

	// mu is never held during I/O.
	mu   sync.Mutex
	conn *rpc.Conn
	// dialing is set while one caller dials for all.
	dialing *dial
	// gaveUp means that GiveUpAfter has found the supervisor silent.
	gaveUp bool
}

// NewConnection returns a Connection that has not dialled yet.
func NewConnection(d Dialer) *Connection { return &Connection{dialer: d} }

// A dial is one attempt to connect.
type dial struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
}

func (d *dial) wait(ctx context.Context) error {
	select {
	case <-d.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Connect returns the live connection, and dials if there is none. exitWhenIdle is passed to the Dialer.
func (c *Connection) Connect(ctx context.Context, exitWhenIdle bool) (*rpc.Conn, error) {
	for {
		c.mu.Lock()
		conn := c.conn
		other := c.dialing
		switch {
		case c.gaveUp:
			c.mu.Unlock()
			return nil, control.ErrSilent
		case conn != nil && !conn.Ended():
			c.mu.Unlock()
			return conn, nil
		case other == nil:
			dialing, cancel := context.WithCancelCause(ctx)
			c.dialing = &dial{cancel: cancel, done: make(chan struct{})}
			c.mu.Unlock()
			// A client that outlives a shutdown must not leave a new supervisor behind.
			return c.dialForAll(dialing, exitWhenIdle || conn != nil)
		}
		c.mu.Unlock()
		if err := other.wait(ctx); err != nil {
			return nil, whyEnded(ctx, err)
		}
	}
}

// dialForAll makes the attempt that c.dialing stands for, and then lets the other callers continue.
func (c *Connection) dialForAll(ctx context.Context, exitWhenIdle bool) (*rpc.Conn, error) {
	conn, err := c.dialer.Dial(ctx, exitWhenIdle)
	err = whyEnded(ctx, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.conn = conn
	}
	c.dialing.cancel(nil)
	close(c.dialing.done)
	c.dialing = nil
	return conn, err
}

// whyEnded replaces the error of ctx with ErrSilent, if that is why ctx has ended.
func whyEnded(ctx context.Context, err error) error {
	if err != nil && errors.Is(err, ctx.Err()) && errors.Is(context.Cause(ctx), control.ErrSilent) {
		return control.ErrSilent
	}
	return err
}

// current returns the last connection and the dial in progress. Either may be nil.
func (c *Connection) current() (*rpc.Conn, *dial) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn, c.dialing
}

// CancelDial cancels the dial in progress, if there is one, and waits for it to return.
func (c *Connection) CancelDial() {
	_, dialing := c.current()
	if dialing != nil {
		dialing.cancel(nil)
		<-dialing.done
	}
}

// Release hands the last connection, or nil, to the caller to close. The next call dials as if it were the first.
func (c *Connection) Release() *rpc.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	conn := c.conn
	c.conn = nil
	return conn
}
