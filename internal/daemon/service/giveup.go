package service

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/store/control"
)

// silenceLimit is how long a supervisor may leave a ping unanswered once the caller's time is up.
const silenceLimit = 5 * time.Second

// GiveUpAfter starts to ping the supervisor once limit has passed. If it stops answering, every
// call fails from then on. Call stop to end the pings.
func (c *Connection) GiveUpAfter(limit time.Duration) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for pause := limit; wait.Sleep(ctx, pause); pause = time.Second {
			if c.isSilent(ctx) {
				c.giveUp()
				return
			}
		}
	}()
	return stop
}

// isSilent reports whether the supervisor leaves a ping, or a dial in progress, unanswered.
func (c *Connection) isSilent(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	conn, dialing := c.current()
	var err error
	switch {
	case dialing != nil:
		err = dialing.wait(ctx)
	case conn != nil:
		err = conn.Ping(ctx)
	}
	return errors.Is(err, context.DeadlineExceeded)
}

func (c *Connection) giveUp() {
	c.mu.Lock()
	c.gaveUp = true
	conn := c.conn
	dialing := c.dialing
	c.mu.Unlock()
	if dialing != nil {
		dialing.cancel(control.ErrSilent)
	}
	if conn != nil {
		conn.Close()
	}
}
