package supervisor

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/internal/store/statedir"
)

// An Event is a record of a run's trace, with its agent, its generation and a line of text.
type Event = feed.Event

// Changes gives the Overview now, and again after each change to any run but
// for its screen. A slow caller gets only the latest, and delays nobody. It
// carries on with the next supervisor if one dies, and ends with no error after
// a shutdown or when ctx does.
func (c *Client) Changes(ctx context.Context) iter.Seq2[Overview, error] {
	return func(yield func(Overview, error) bool) {
		asking, cancel := context.WithCancel(ctx)
		latest := make(chan Overview, 1)
		var err error
		go func() {
			defer close(latest)
			err = c.askForChanges(asking, latest)
		}()
		defer func() {
			cancel()
			for range latest {
			}
		}()
		for o := range latest {
			if !yield(o, nil) {
				return
			}
		}
		if err != nil && ctx.Err() == nil {
			yield(Overview{}, err)
		}
	}
}

// askForChanges always has a call open, so that it learns of a shutdown, and starts no supervisor after one.
func (c *Client) askForChanges(ctx context.Context, latest chan Overview) error {
	var last api.Change
	var conn *rpc.Conn
	for lost := 0; ; {
		var next api.Change
		var err error
		if conn == nil {
			conn, err = c.connect(ctx, true)
		}
		if err == nil {
			next, err = api.NextChange.Call(ctx, conn, last.Revision)
		}
		switch {
		case err == nil:
			select {
			case <-latest:
			default:
			}
			latest <- next.Overview
			last, lost = next, 0
		case !errors.Is(err, rpc.ErrLost) || lost == maxReconnects:
			return err
		case last.ShuttingDown:
			return nil
		default:
			if conn != nil {
				conn.Close()
			}
			conn, lost = nil, lost+1
			wait.Sleep(ctx, time.Duration(lost)*20*time.Millisecond)
		}
	}
}

// AwaitSupervisor returns once a supervisor answers. It starts none.
func (c *Client) AwaitSupervisor(ctx context.Context) error {
	if c.remote() {
		_, err := call(ctx, c, farAwait, rpc.None{})
		return err
	}
	for ; ctx.Err() == nil; wait.Sleep(ctx, 2*time.Second) {
		if conn, err := unixsock.Dial(ctx, c.dir.Socket()); err == nil {
			return conn.Close()
		}
	}
	return ctx.Err()
}

// EventQuery selects events. The zero value is all that there have been.
type EventQuery struct {
	// Names are the agents, which need not exist yet. None means all.
	Names []string
	// Since leaves out what is older.
	Since time.Time
	// Follow goes on until a shutdown or the end of the context, and then gives what is left.
	Follow bool
	// Reached, if set, has Follow keep trying a Host that is out of reach. It is
	// called with the reason when that begins, and with nil when it is over.
	Reached func(error) `json:"-"`
}

// Events calls each for the events of every generation, oldest first, and
// returns its first error. They are read from the traces, so none is lost or
// repeated however slow each is, and whatever becomes of the supervisor.
func (c *Client) Events(ctx context.Context, q EventQuery, each func(Event) error) error {
	if c.remote() {
		return c.eventsThere(ctx, q, each)
	}
	var f feed.Feed
	catchUp := func() error {
		agents, err := c.dir.Agents()
		if err != nil {
			return err
		}
		agents = slices.DeleteFunc(agents, func(a statedir.Agent) bool { return len(q.Names) > 0 && !slices.Contains(q.Names, a.Name()) })
		return f.Next(agents, func(e Event) error {
			if e.Time.Before(q.Since) {
				return nil
			}
			return each(e)
		})
	}
	if q.Follow {
		for _, err := range c.Changes(ctx) {
			if err == nil {
				err = catchUp()
			}
			if err != nil {
				return err
			}
		}
	}
	return catchUp()
}
