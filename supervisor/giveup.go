package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/store/control"
)

// silenceLimit is how long a supervisor may leave a ping unanswered once a Client's time is up.
const silenceLimit = 5 * time.Second

// GiveUpAfter is for a caller that has a time limit, and must still stop agents
// and gather evidence after it. Once the limit has passed, a supervisor that stops
// answering fails every call of the Client, for good. Call stop to end the watch.
func (c *Client) GiveUpAfter(limit time.Duration) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for pause := limit; wait.Sleep(ctx, pause); pause = time.Second {
			if c.silent(ctx) {
				c.giveUp()
				return
			}
		}
	}()
	return stop
}

// silent reports whether the supervisor leaves a ping, or a greeting that is under way, unanswered.
func (c *Client) silent(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	c.mu.Lock()
	conn, dialing := c.conn, c.dialing
	c.mu.Unlock()
	var err error
	if dialing != nil {
		err = dialing.wait(ctx)
	} else if conn != nil {
		err = conn.Ping(ctx)
	}
	return errors.Is(err, context.DeadlineExceeded)
}

func (c *Client) giveUp() {
	c.mu.Lock()
	c.gaveUp = true
	conn, dialing := c.conn, c.dialing
	c.mu.Unlock()
	if dialing != nil {
		dialing.cancel(control.ErrSilent)
	}
	if conn != nil {
		conn.Close()
	}
}
