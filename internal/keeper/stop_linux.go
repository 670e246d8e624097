package keeper

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
)

// stopOrder is a reason to end the run.
type stopOrder struct {
	reason lifecycle.Reason
	why    string
	grace  time.Duration
	// closeDoor cuts the agent off the network at once, rather than after the grace.
	closeDoor bool
}

// stopper gathers stop orders from anywhere. The first gives the reason, and
// the earliest deadline holds.
type stopper struct {
	// ordered ends at the first order, expired when the grace has run out, and
	// door when the agent may no longer reach the network.
	ordered, expired, door        context.Context
	markOrdered, expire, shutDoor context.CancelFunc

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
	return s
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
	s.markOrdered()
}

func (s *stopper) current() (stopOrder, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.first, s.first.reason != ""
}

// catchSignals is called first of all, so that no signal ends the keeper unseen.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	// A keeper must not be suspended by its terminal, nor die of a closed pipe.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP, syscall.SIGPIPE)
	signal.Ignore(syscall.SIGTTIN)
	return signals
}

func (k *keeper) watchSignals(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case sig := <-signals:
			switch {
			case sig == syscall.SIGHUP:
				k.hangUp()
			case sig == syscall.SIGTERM && k.created.Owner.PID == 0:
				// A host that goes down says so to every process. No operator has, so the restart policy applies.
				k.stop.terminated.Store(true)
				k.stop.order(stopOrder{reason: lifecycle.Killed, why: "its keeper got SIGTERM, as at a reboot", grace: lifecycle.DefaultGrace})
			default:
				k.stop.order(stopOrder{reason: lifecycle.Stopped, grace: lifecycle.DefaultGrace})
			}
		}
	}
}

// hangUp ends the run with no grace, because its terminal has gone.
func (k *keeper) hangUp() {
	if k.created.Substrate.Substrate == "plain" {
		k.stop.order(stopOrder{reason: lifecycle.Stopped, why: "its terminal hung up"})
	} else {
		k.stop.order(stopOrder{reason: lifecycle.Killed, why: "its pane was closed, or the substrate's server died"})
	}
}

// watchHosts ties the run to the substrate's server and to a foreground `belay run`.
func (k *keeper) watchHosts(ctx context.Context) {
	onDeath := func(id proc.ID, then func()) {
		if id.PID != 0 {
			k.tasks.Go(func() {
				if id.Wait(ctx) == nil {
					then()
				}
			})
		}
	}
	if opened := k.journal.Facts().Opened; !opened.Pane.Portable {
		onDeath(opened.Server, k.hangUp)
	}
	onDeath(k.created.Owner, func() { k.stop.order(stopOrder{reason: lifecycle.Stopped, why: "its belay run was killed"}) })
	untethered := "its belay up --wait was killed"
	if k.created.Manager != "" {
		untethered = "the run of its manager, " + k.created.Manager + ", has ended"
	}
	onDeath(k.created.Tether, func() { k.stop.order(stopOrder{reason: lifecycle.Stopped, why: untethered}) })
}
