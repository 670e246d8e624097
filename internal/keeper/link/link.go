// Package link is the keeper's connection to whichever supervisor there is.
//
// It sends the supervisor each change in the run's facts, and serves the supervisor's calls. When the supervisor
// dies, the link starts another and joins that.
package link

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/rules"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// movedGap is the least time between two hints that output has moved.
const movedGap = 50 * time.Millisecond

// ErrRunDeleted means that the run's folder has gone, so that no command could ever stop the run.
var ErrRunDeleted = errors.New("its folder in the state directory was deleted")

// Config is what a Link works with.
type Config struct {
	Dir     statedir.Run
	Journal *runlog.Journal
	// Substrate is the name of the run's substrate.
	Substrate string
	// Policy is sent along with the agent's calls.
	Policy rules.Source
	// ShuttingDown reports whether the host may be going down, so that no supervisor is to be started.
	ShuttingDown func() bool
}

// Screen is the part of the keeper that takes screens from the supervisor.
type Screen interface {
	// ResetScreenOrder is called before each supervisor is joined.
	ResetScreenOrder()
	// Moved receives when the screen may have changed.
	Moved() <-chan struct{}
}

// A Link is safe for concurrent use.
type Link struct {
	config Config
	state  statedir.Dir
	// substrateDir, which may be nil, is held open so that a new folder at its path cannot pass for it.
	substrateDir *os.File
	// urgent cuts short the wait before a supervisor is started.
	urgent chan struct{}
	// conn holds nil while no supervisor is joined.
	conn wait.Value[*rpc.Conn]
}

// New returns a Link, which connects while Run runs.
func New(c Config) *Link {
	l := &Link{config: c, state: c.Dir.Agent().State(), urgent: make(chan struct{}, 1)}
	l.substrateDir, _ = os.Open(l.state.Substrate(c.Substrate))
	return l
}

// Run joins a supervisor, and another whenever that is lost. It returns nil when ctx is done, or ErrRunDeleted.
func (l *Link) Run(ctx context.Context, handlers rpc.Handlers, screen Screen) error {
	backoff := wait.Backoff{First: 200 * time.Millisecond, Max: 3200 * time.Millisecond}
	failures := 0
	for {
		err := l.serve(ctx, handlers, screen)
		switch {
		case err == nil:
			failures = 0
		case l.runGone():
			return ErrRunDeleted
		default:
			failures++
			if failures <= 3 && ctx.Err() == nil {
				slog.Warn("cannot join the supervisor", "err", err)
			}
		}
		// The jitter spreads many keepers' attempts on the one lock.
		select {
		case <-ctx.Done():
			return nil
		case <-l.urgent:
		case <-time.After(backoff.Pause(failures) + rand.N(300*time.Millisecond)):
		}
	}
}

func (l *Link) runGone() bool {
	_, err := os.Stat(l.config.Dir.Lock())
	return errors.Is(err, os.ErrNotExist)
}

// Abandoned reports whether the folders of both the run and its substrate have gone.
// While the substrate's folder is there, its server may hold the panes of other agents.
func (l *Link) Abandoned() bool {
	held, err := l.substrateDir.Stat()
	if err != nil || !l.runGone() {
		return false
	}
	now, _ := os.Stat(l.substrateDir.Name())
	return !os.SameFile(held, now)
}

func (l *Link) supervisorCommand() ([]string, error) {
	if _, err := os.Stat(l.state.ShutdownMark()); err == nil || l.config.ShuttingDown() {
		return nil, errors.New("belay is shutting down")
	}
	executable, err := l.state.Current()
	return []string{executable, api.SupervisorCommand, string(l.state), api.BriefFlag}, err
}

// serve tells one supervisor of each change, until the connection or ctx ends.
func (l *Link) serve(ctx context.Context, handlers rpc.Handlers, screen Screen) error {
	c, err := control.Dial(ctx, l.state, l.supervisorCommand)
	if err != nil {
		return err
	}
	conn := rpc.NewSupervisorConn(c, handlers)
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Drain(time.Second) })()
	screen.ResetScreenOrder()
	_, err = api.Join.Call(ctx, conn, api.JoinParams{Version: api.Version, Facts: l.config.Journal.Facts()})
	if err != nil {
		return err
	}
	l.conn.Set(conn)
	defer l.conn.Set(nil)
	moved := screen.Moved()
	var rested <-chan time.Time
	for {
		select {
		case <-conn.Done():
			return nil
		case <-l.config.Journal.Changed():
			l.sendFacts(conn)
		case <-moved:
			_ = api.Moved.Notify(conn, rpc.None{})
			moved = nil
			rested = time.After(movedGap)
		case <-rested:
			moved = screen.Moved()
		}
	}
}

func (l *Link) sendFacts(conn *rpc.Conn) {
	_ = api.Update.Notify(conn, l.config.Journal.Facts()) // the next supervisor gets them with Join
}

// await returns the connection, once there is one.
func (l *Link) await(ctx context.Context) (*rpc.Conn, error) {
	for {
		conn, changed := l.conn.Watch()
		if conn != nil {
			return conn, nil
		}
		wait.Nudge(l.urgent)
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, errors.New("no supervisor is running")
		}
	}
}
