package podlink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/podlease"
)

const (
	// firstTimeout bounds a request for the first lease, whose length is not yet known.
	firstTimeout = 20 * time.Second
	// longestRedial is short beside any lease, so that a controller that is back is soon found.
	longestRedial = time.Second
)

// A Timer ends every process of the pod at a deadline, whatever the caller does by then.
type Timer interface {
	// Now reads a clock that never stops or goes back.
	Now() time.Duration
	// KillAt replaces the deadline.
	KillAt(deadline time.Duration) error
}

// A Client is a pod's end of the link. It keeps a connection up, and renews the lease on it.
type Client struct {
	Ticket Ticket
	Timer  Timer
	// Handlers answer the controller's calls.
	Handlers rpc.Handlers
	// Refused is called, perhaps again and again, once the lease will not be renewed any more.
	Refused func(error)

	// conn holds nil while there is no connection. The Timer is set before it first holds one.
	conn wait.Value[*rpc.Conn]
	// terms is zero until the first lease. Only Run uses it.
	terms podlease.Terms
}

// Run returns when ctx ends, or when the first lease is refused.
func (c *Client) Run(ctx context.Context) {
	holder := rand.Text()
	backoff := wait.Backoff{First: 50 * time.Millisecond, Max: longestRedial}
	for failures := 0; ; failures++ {
		renewed, err := c.serve(ctx, holder)
		if ctx.Err() != nil || c.terms == 0 && errors.Is(err, ErrRefused) {
			return
		}
		if renewed {
			failures = 0
		}
		if failures == 0 {
			slog.Warn("the link to the controller is down", "err", err)
		}
		// The jitter spreads the pods that come back to a new controller.
		pause := backoff.Pause(failures)
		wait.Sleep(ctx, pause/2+mathrand.N(pause/2))
	}
}

// serve renews the lease on one connection, until that fails.
func (c *Client) serve(ctx context.Context, holder string) (renewed bool, err error) {
	socket, err := c.Ticket.Dial(ctx, holder)
	if err != nil {
		return false, err
	}
	conn := rpc.NewConn(socket, c.Handlers)
	defer conn.Close()
	defer c.conn.Set(nil)
	for ; ; renewed = true {
		err := c.renew(ctx, conn)
		if errors.Is(err, ErrRefused) {
			c.Refused(err)
		}
		// A holder whose lease is withdrawn can still hand in its records.
		if err != nil && (c.terms == 0 || !errors.Is(err, ErrRefused)) {
			return renewed, err
		}
		if !renewed {
			c.conn.Set(conn)
		}
		select {
		case <-time.After(c.terms.RenewEvery()):
		case <-conn.Done():
			return true, rpc.ErrLost
		case <-ctx.Done():
			return true, ctx.Err()
		}
	}
}

func (c *Client) renew(ctx context.Context, conn *rpc.Conn) error {
	timeout := firstTimeout
	if c.terms != 0 {
		timeout = c.terms.RenewEvery()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sent := c.Timer.Now()
	length, err := Renew.Call(ctx, conn, rpc.None{})
	if err != nil {
		return err
	}
	terms := podlease.Terms(length)
	if err := c.Timer.KillAt(terms.Deadline(sent)); err != nil {
		return fmt.Errorf("cannot time the lease: %w", err)
	}
	c.terms = terms
	return nil
}

// Conn returns the present connection, or nil.
func (c *Client) Conn() *rpc.Conn { return c.conn.Get() }

// Await returns the connection, once there is one. The pod has then been granted its lease.
func (c *Client) Await(ctx context.Context) (*rpc.Conn, error) {
	return c.conn.Until(ctx, func(conn *rpc.Conn) bool { return conn != nil && !conn.Ended() })
}

// Do calls do with the connection, and again with the next whenever that is lost.
func (c *Client) Do(ctx context.Context, do func(*rpc.Conn) error) error {
	for {
		conn, err := c.Await(ctx)
		if err != nil {
			return err
		}
		if err := do(conn); err == nil || !errors.Is(err, rpc.ErrLost) && !conn.Ended() {
			return err
		}
		conn.Close()
	}
}
