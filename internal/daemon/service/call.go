package service

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
)

const (
	// MaxReconnects is how many connections in a row may be lost under one call.
	MaxReconnects = 8
	// reconnectStep is how much longer each pause between two of those connections is than the last.
	reconnectStep = 20 * time.Millisecond
)

// Call makes a call that is safe to repeat. If the connection is lost, it repeats the call on a new one.
func Call[P, R any](ctx context.Context, c *Connection, m rpc.Method[P, R], params P) (result R, err error) {
	for attempt := 0; ; attempt++ {
		exitWhenIdle := attempt > 0 || string(m) == string(api.Spawn)
		var conn *rpc.Conn
		conn, err = c.Connect(ctx, exitWhenIdle)
		if err == nil {
			result, err = m.Call(ctx, conn, params)
		}
		if !errors.Is(err, rpc.ErrLost) || attempt == MaxReconnects {
			return result, c.describe(ctx, err)
		}
		if conn != nil {
			conn.Close()
		}
		wait.Sleep(ctx, time.Duration(attempt)*reconnectStep)
	}
}

// CallOnce makes a call that is not safe to repeat. It first asks for the status of t, which
// replaces a connection that has been lost unnoticed.
func CallOnce[P, R any](
	ctx context.Context, c *Connection, t api.Target, m rpc.Method[P, R], params P,
) (result R, err error) {
	if _, err := Call(ctx, c, api.Status, t); err != nil {
		return result, err
	}
	conn, err := c.Connect(ctx, false)
	if err != nil {
		return result, err
	}
	result, err = m.Call(ctx, conn, params)
	return result, c.describe(ctx, err)
}

// callWithoutRedial makes a call that must not undo a shutdown, and so never replaces a lost connection.
func callWithoutRedial[P, R any](ctx context.Context, c *Connection, m rpc.Method[P, R], params P) (R, error) {
	conn, _ := c.current()
	if conn == nil {
		return Call(ctx, c, m, params)
	}
	return m.Call(ctx, conn, params)
}

func (c *Connection) describe(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return c.dialer.Describe(whyEnded(ctx, err))
}
