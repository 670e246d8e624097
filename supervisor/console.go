package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
)

const (
	// viewPatience bounds a wait for a screen, since a client of an earlier version cannot cancel one.
	viewPatience = time.Minute
	viewGap      = 100 * time.Millisecond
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

func (s *server) nextScreen(ctx context.Context, p api.ViewParams) (view api.View, err error) {
	t, err := s.lookup(p.Target)
	if err != nil {
		return view, err
	}
	if f := s.facts(t); !f.Governed {
		return view, errNoScreen(f.Status)
	}
	ctx, cancel := context.WithTimeout(ctx, viewPatience)
	defer cancel()
	_, err = s.until(ctx, t, func() bool {
		view = api.View{Screen: t.screen(), Revision: fmt.Sprint(s.self, t.sight.Order), Last: t.settled}
		return view.Last || view.Revision != p.Revision
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return view, err
}

func (s *server) usage(context.Context, rpc.None) (all []Usage, err error) {
	inits := map[proc.ID]Target{}
	s.mu.Lock()
	for _, t := range s.current() {
		if f := t.facts; !t.settled && f.Tree.Init.PID != 0 {
			inits[f.Tree.Init] = Target{Name: f.Name, Generation: f.Generation}
		}
	}
	s.mu.Unlock()
	if len(inits) == 0 {
		return nil, nil
	}
	err = proc.UsageBelow(inits, func(t Target, u proc.Usage) { all = append(all, Usage{Target: t, Usage: u}) })
	return all, err
}
