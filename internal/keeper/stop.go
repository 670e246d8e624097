package keeper

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
)

// limitGrace is short, so that a limit is not overrun by much.
const limitGrace = 2 * time.Second

// stopOrder is a reason to end the run.
type stopOrder struct {
	reason lifecycle.Reason
	why    string
	grace  time.Duration
	// closeDoor cuts the agent off the network at once, rather than after the grace.
	closeDoor bool
	// unhurried means that nobody waits for this end, so the run's snapshots and work may take their time.
	unhurried bool
}

// stopper gathers stop orders from anywhere. The first gives the reason, and
// the earliest deadline holds.
type stopper struct {
	// ordered ends at the first order, expired when the grace has run out, and
	// door when the agent may no longer reach the network.
	ordered, expired, door        context.Context
	markOrdered, expire, shutDoor context.CancelFunc
	// hurried ends at the first order that is not unhurried.
	hurried context.Context
	hurry   context.CancelFunc
	// overdue ends when a run that was told to stop has waited long enough for its snapshots.
	overdue     context.Context
	markOverdue context.CancelFunc

	// terminated means that the host may be going down, so no supervisor is to be started.
	terminated atomic.Bool

	mu    sync.Mutex
	first stopOrder
}

func newStopper() *stopper {
	s := &stopper{}
	s.ordered, s.markOrdered = context.WithCancel(context.Background())
	s.expired, s.expire = context.WithCancel(context.Background())
	s.door, s.shutDoor = context.WithCancel(context.Background())
	s.hurried, s.hurry = context.WithCancel(context.Background())
	s.overdue, s.markOverdue = context.WithCancel(context.Background())
	return s
}

// overdueIn ends overdue some time after the run is hurried, or after now if it has been.
func (s *stopper) overdueIn(patience time.Duration) {
	context.AfterFunc(s.hurried, func() { time.AfterFunc(patience, s.markOverdue) })
}

func (s *stopper) order(o stopOrder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A stop signal outranks an earlier reason, because it bars a restart.
	if s.first.reason == "" || o.reason.StopSignal() && !s.first.reason.StopSignal() {
		s.first = o
	}
	if o.closeDoor {
		s.shutDoor()
	}
	if o.grace <= 0 {
		s.expire()
	} else {
		time.AfterFunc(o.grace, s.expire)
	}
	if !o.unhurried {
		s.hurry()
	}
	s.markOrdered()
}

func (s *stopper) current() (stopOrder, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.first, s.first.reason != ""
}

// atLimit ends a run that has reached one of its limits.
func (s *stopper) atLimit(reason lifecycle.Reason, why string) {
	s.order(stopOrder{reason: reason, why: why, grace: limitGrace})
}
