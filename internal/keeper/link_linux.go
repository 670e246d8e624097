package keeper

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	// movedGap is the least time between two hints that output has moved.
	movedGap = 50 * time.Millisecond
	// farewellTimeout is how long an ended run waits for a supervisor to take its last screen.
	farewellTimeout = 5 * time.Second
	lookTimeout     = 10 * time.Second
)

// link is the keeper's connection to whichever supervisor there is.
type link struct {
	*keeper
	state    statedir.Dir
	handlers rpc.Handlers
	// substrateDir, which may be nil, is held open so that a new folder at its path cannot pass for it.
	substrateDir *os.File
	// urgent cuts short the wait before a supervisor is started.
	urgent chan struct{}

	mu   sync.Mutex
	conn *rpc.Conn
	// joined is closed while there is a conn.
	joined chan struct{}
}

func newLink(k *keeper) *link {
	l := &link{keeper: k, state: k.dir.Agent().State(), handlers: rpc.Handlers{}, urgent: make(chan struct{}, 1), joined: make(chan struct{})}
	l.substrateDir, _ = os.Open(l.state.Substrate(k.recipe.Substrate.Name))
	api.KeeperSend.Handle(l.handlers, k.send)
	api.KeeperKeys.Handle(l.handlers, k.keys)
	api.KeeperControl.Handle(l.handlers, k.control)
	api.KeeperStop.Handle(l.handlers, func(_ context.Context, p api.StopParams) (rpc.None, error) {
		k.stop.order(stopOrder{reason: lifecycle.Stopped, why: p.Why, grace: p.Grace})
		return rpc.None{}, nil
	})
	api.KeeperExplain.Handle(l.handlers, func(context.Context, rpc.None) (api.Explanation, error) {
		return k.observer.explain(), nil
	})
	api.KeeperReview.Handle(l.handlers, func(_ context.Context, accept spec.Acceptance) (run.Facts, error) {
		err := k.rules.review(accept)
		return k.journal.Facts(), err
	})
	api.KeeperScreen.Handle(l.handlers, func(_ context.Context, s api.Sight) (rpc.None, error) {
		k.observer.saw(s)
		return rpc.None{}, nil
	})
	api.KeeperWithdraw.Handle(l.handlers, func(_ context.Context, id string) (rpc.None, error) {
		k.queue.Withdraw(id)
		return rpc.None{}, nil
	})
	return l
}

// run joins a supervisor, and another whenever that is lost, until ctx is done.
func (l *link) run(ctx context.Context) {
	for failures := 0; ; {
		if err := l.serve(ctx); err == nil {
			failures = 0
		} else if l.runGone() {
			l.stop.order(stopOrder{reason: lifecycle.Stopped, why: "its folder in the state directory was deleted"})
			return
		} else if failures++; failures <= 3 && ctx.Err() == nil {
			log.Printf("cannot join the supervisor: %v", err)
		}
		// The jitter spreads many keepers' attempts on the one lock.
		select {
		case <-ctx.Done():
			return
		case <-l.urgent:
		case <-time.After(200*time.Millisecond<<min(failures, 4) + rand.N(300*time.Millisecond)):
		}
	}
}

// runGone means that the run's folder has gone, so that no command could ever stop it.
func (l *link) runGone() bool {
	_, err := os.Stat(l.dir.Lock())
	return errors.Is(err, os.ErrNotExist)
}

// abandoned means that the substrate's folder has gone too. Until then, its server holds other agents' panes.
func (l *link) abandoned() bool {
	held, err := l.substrateDir.Stat()
	if err != nil || !l.runGone() {
		return false
	}
	now, _ := os.Stat(l.substrateDir.Name())
	return !os.SameFile(held, now)
}

func (l *link) supervisorCommand() ([]string, error) {
	if _, err := os.Stat(l.state.ShutdownMark()); err == nil || l.stop.terminated.Load() {
		return nil, errors.New("belay is shutting down")
	}
	executable, err := l.state.Current()
	return []string{executable, api.SupervisorCommand, string(l.state), api.BriefFlag}, err
}

// serve tells one supervisor of each change, until the connection or ctx ends.
func (l *link) serve(ctx context.Context) error {
	c, err := control.Dial(ctx, l.state, l.supervisorCommand)
	if err != nil {
		return err
	}
	conn := rpc.NewSupervisorConn(c, l.handlers)
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Drain(time.Second) })()
	l.observer.rejoined()
	if _, err := api.Join.Call(ctx, conn, api.JoinParams{Version: api.Version, Facts: l.journal.Facts()}); err != nil {
		return err
	}
	l.set(conn)
	defer l.set(nil)
	moved, rested := l.observer.moved, (<-chan time.Time)(nil)
	for {
		select {
		case <-conn.Done():
			return nil
		case <-l.journal.Changed():
			_ = api.Update.Notify(conn, l.journal.Facts())
		case <-moved:
			_ = api.Moved.Notify(conn, rpc.None{})
			moved, rested = nil, time.After(movedGap)
		case <-rested:
			moved = l.observer.moved
		}
	}
}

func (l *link) set(conn *rpc.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn = conn; conn != nil {
		close(l.joined)
	} else {
		l.joined = make(chan struct{})
	}
}

// connected returns the connection, or nil if there is none.
func (l *link) connected() *rpc.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conn
}

// resumeSupervisor resumes the supervisor if it is suspended.
func (l *link) resumeSupervisor() {
	if conn := l.connected(); conn != nil {
		conn.ResumePeer()
	}
}

// update sends the facts now, so that they reach the supervisor before an answer that follows.
func (l *link) update() {
	if conn := l.connected(); conn != nil {
		_ = api.Update.Notify(conn, l.journal.Facts()) // the next supervisor gets them with Join
	}
}

// await returns the connection, once there is one.
func (l *link) await(ctx context.Context) (*rpc.Conn, error) {
	for {
		l.mu.Lock()
		conn, joined := l.conn, l.joined
		l.mu.Unlock()
		if conn != nil {
			return conn, nil
		}
		wait.Nudge(l.urgent)
		select {
		case <-joined:
		case <-ctx.Done():
			return nil, errors.New("no supervisor is running")
		}
	}
}

// look has the supervisor read the pane.
func (l *link) look(ctx context.Context) (sight api.Sight, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	conn, err := l.await(ctx)
	if err == nil {
		sight, err = api.Look.Call(ctx, conn, rpc.None{})
	}
	if err != nil {
		return sight, fmt.Errorf("cannot read the agent's screen: %w", err)
	}
	return sight, nil
}

// farewell makes sure of a supervisor, to retry a pending end and to restart
// the agent, and lets it read the pane before that closes.
func (l *link) farewell() {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	for !l.runGone() {
		conn, err := l.await(ctx)
		if err != nil {
			return
		}
		_ = api.Update.Notify(conn, l.journal.Facts())
		if _, err := api.Look.Call(ctx, conn, rpc.None{}); !errors.Is(err, rpc.ErrLost) || !wait.Sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}
