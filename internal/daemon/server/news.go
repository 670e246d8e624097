package server

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
)

// news counts the changes to all runs, for clients that wait on any of them. The server's mu guards it.
type news struct {
	count int
	// next, if anyone waits, is closed at the next change.
	next chan struct{}
	// raise is told of each run that changes.
	raise func(*tracked)
}

func (n *news) publish() {
	if n.count++; n.next != nil {
		close(n.next)
		n.next = nil
	}
}

// headline differs whenever a run's status or trace does, and not when only its screen does.
type headline struct {
	events                           int
	settled, held, current, alerting bool
	restartAt, stuckSince            time.Time
}

func (t *tracked) announce() {
	now := headline{t.facts.Events, t.settled, t.held, t.agent.run == t, t.alerting, t.restartAt, t.health.stuckSince}
	if now != t.announced {
		t.announced = now
		t.agent.news.publish()
		t.agent.news.raise(t)
	}
}

// nextChange keeps nothing for its caller, so one that stops asking costs nothing.
func (s *server) nextChange(ctx context.Context, revision string) (c api.Change, err error) {
	if revision != "" {
		// An answer costs in proportion to the agents, so a busy fleet's are spaced out likewise.
		s.mu.Lock()
		pace := min(time.Duration(len(s.agents))*time.Millisecond, time.Second/2)
		s.mu.Unlock()
		wait.Sleep(s.ctx, pace)
	}
	for {
		s.mu.Lock()
		if s.news.next == nil {
			s.news.next = make(chan struct{})
		}
		next := s.news.next
		c.Revision, c.ShuttingDown = fmt.Sprint(s.self, s.news.count, s.shuttingDown), s.shuttingDown
		s.mu.Unlock()
		if c.Revision != revision {
			c.Overview, err = s.status(ctx, api.Target{})
			return c, err
		}
		if s.ctx.Err() != nil {
			return c, rpc.ErrLost
		}
		select {
		case <-next:
		case <-s.ctx.Done():
		case <-ctx.Done():
			return c, ctx.Err()
		}
	}
}
