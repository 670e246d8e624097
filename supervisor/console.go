package supervisor

import (
	"context"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
)

const (
	viewGap = 100 * time.Millisecond
)

// Usage is the CPU time, memory and processes of one live run's tree.
type Usage = api.Use

// Usage reports on every live run. It starts no supervisor in place of one that has gone.
func (c *Client) Usage(ctx context.Context) ([]Usage, error) {
	return glance(ctx, c, api.Usage, rpc.None{})
}

// Screens calls each with a run's screen, and with later ones up to ten times a
// second. It asks nothing of the substrate, and returns nil after the run's last
// screen. It starts no supervisor in place of one that has gone.
func (c *Client) Screens(ctx context.Context, t Target, each func(adapters.Screen)) error {
	for p := (api.ViewParams{Target: t}); ; wait.Sleep(ctx, viewGap) {
		view, err := glance(ctx, c, api.NextScreen, p)
		if err != nil {
			return err
		}
		if each(view.Screen); view.Last {
			return nil
		}
		p.Revision = view.Revision
	}
}

// glance makes a call that must not undo a shutdown, and so never replaces a lost connection.
func glance[P, R any](ctx context.Context, c *Client, m rpc.Method[P, R], params P) (result R, err error) {
	c.mu.Lock()
	conn := c.conn
	c.mu.Unlock()
	if conn == nil {
		return call(ctx, c, m, params)
	}
	return m.Call(ctx, conn, params)
}
