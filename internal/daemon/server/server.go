package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/agent/briefing"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/landing"
	"github.com/belay/belay/internal/daemon/lease"
	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/notify"
	"github.com/belay/belay/internal/daemon/panes"
	"github.com/belay/belay/internal/daemon/policywatch"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/retention"
	"github.com/belay/belay/internal/daemon/runner"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/daemon/watchdog"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	// greetingTime is how long a new supervisor waits for whoever started it, once it listens.
	greetingTime = 5 * time.Second
	// takeoverTimeout is how long the previous supervisor may take to exit.
	takeoverTimeout = time.Minute
)

// A server holds the parts of a supervisor. It has no state of its own, and does not change once it accepts calls.
type server struct {
	dir        statedir.Dir
	executable string
	self       proc.ID
	role       Role

	life     *lifetime.Lifetime
	runs     *runs.Registry
	runner   *runner.Runner
	panes    *panes.Panes
	hub      *embeddedHub
	receipts *receipt.Signer
	policies *policywatch.Watcher
	pruner   *retention.Pruner
	leases   *lease.Table
	items    *items
	queries  queries
	input    input
	consoles *attendance
	// landings are those that managers have asked for.
	landings landing.UnderWay

	// greeted releases the keep-alive for whoever started the supervisor.
	greeted func()
	// recovered is closed once the runs that were found dead have been finished.
	recovered <-chan struct{}
}

// Serve is the supervisor of a state directory. It returns when it has been idle for a while, after a shutdown, or when
// ctx is done, which leaves agents running. With exitWhenIdle it does not linger, unless it has had a background agent.
// The calling executable must be belay, since keepers are started from it.
func Serve(ctx context.Context, stateDir string, exitWhenIdle bool) error {
	return Role{}.Serve(ctx, stateDir, exitWhenIdle)
}

// Serve is the function [Serve] for a supervisor with this Role.
func (role Role) Serve(ctx context.Context, stateDir string, exitWhenIdle bool) error {
	dir := statedir.Dir(stateDir)
	if err := role.check(dir); err != nil {
		return err
	}
	delayGC()
	life := lifetime.New(ctx, exitWhenIdle)
	defer life.Exit()
	lock, err := takeLock(ctx, dir)
	if lock == nil {
		return err
	}
	defer lock.Close()
	self, err := proc.Self()
	if err != nil {
		return err
	}
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	s := newServer(dir, cmp.Or(role.Executable, executable), self, life)
	s.role = role
	s.hub.upstream = role.Upstream
	defer s.policies.Close()
	defer s.panes.EndSpares()
	stopHub := s.hub.serve(dir)
	defer stopHub()
	if exitWhenIdle {
		s.flushHubEarly()
	}
	if err := s.takeRole(); err != nil {
		return err
	}
	reserve.Keep(stateDir)
	s.greeted = life.KeepAlive()
	budgets := newBudgetWatch(s.runner)
	s.settleLandings()
	s.recovered, err = s.runner.Recover()
	if err != nil {
		return fmt.Errorf("cannot read the state directory: %w", err)
	}
	listener, err := unixsock.Listen(dir.Socket())
	if err != nil {
		return err
	}
	time.AfterFunc(greetingTime, s.greeted)
	s.items.start()
	life.Go(budgets.serve)
	life.Go(func() { s.accept(listener) })
	if role.Controller == nil { // each pod watches its own keeper
		life.Go(func() { watchdog.Watch(life, s.runs) })
	}
	life.Go(s.pruneRuns)
	life.Go(s.pruneHandoffs)
	if role.Serving != nil {
		life.Go(role.Serving)
	}
	if !s.watchStateDir(lock.File) {
		return s.abandon()
	}
	s.close(listener)
	return nil
}

// newServer puts the parts together. It starts none of them.
func newServer(dir statedir.Dir, executable string, self proc.ID, life *lifetime.Lifetime) *server {
	s := &server{dir: dir, executable: executable, self: self, life: life, hub: &embeddedHub{}}
	s.runs = runs.NewRegistry(life)
	notify.Subscribe(dir, life, s.runs)
	s.panes = panes.New(dir, executable)
	s.receipts = &receipt.Signer{Life: life, Runs: s.runs}
	s.policies = &policywatch.Watcher{Dir: dir, Receipts: s.receipts}
	s.pruner = &retention.Pruner{Dir: dir, Runs: s.runs, Receipts: s.receipts}
	s.leases = &lease.Table{Path: dir.Leases(), Live: s.holderIsLive}
	s.queries = queries{self: self, life: life, runs: s.runs, panes: s.panes, receipts: s.receipts}
	s.input = input{runs: s.runs}
	s.consoles = &attendance{life: life.Context()}
	s.runner = &runner.Runner{
		Dir:        dir,
		Executable: executable,
		Life:       life,
		Runs:       s.runs,
		Panes:      s.panes,
		Hub:        s.hub,
		Receipts:   s.receipts,
		Policies:   s.policies,
		Pruner:     s.pruner,
	}
	s.items = openQueue(s.runner)
	s.queries.items = s.items
	return s
}

// holderIsLive is true until a run's last process has gone, so that a lease never passes on while its holder can act.
func (s *server) holderIsLive(h api.Holder) bool {
	r := s.runs.Current(h.Name)
	if r == nil {
		return false
	}
	state := r.State()
	return state.Facts.RunID == h.RunID && !state.CleanedUp()
}

// takeLock returns nil and no error if another supervisor is serving.
func takeLock(ctx context.Context, dir statedir.Dir) (*flock.Lock, error) {
	deadline := time.Now().Add(takeoverTimeout)
	for {
		lock, err := flock.Try(dir.Lock())
		if !errors.Is(err, flock.ErrHeld) || time.Now().After(deadline) {
			return lock, err
		}
		other, err := unixsock.Dial(ctx, dir.Socket())
		if err == nil {
			return nil, other.Close()
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func (s *server) accept(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			slog.Error("cannot accept a connection", "err", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		pid, _ := unixsock.Peer(socket)
		s.life.Go(func() { s.serveConn(socket, pid) })
	}
}

func (s *server) pruneRuns() {
	select {
	case <-s.recovered:
		s.pruner.PruneHourly(s.life.Context())
	case <-s.life.Context().Done():
	}
}

// pruneHandoffs deletes old handoffs now, and then every hour.
func (s *server) pruneHandoffs() {
	for {
		if _, err := briefing.Handoffs(s.dir.Handoffs()).Prune(); err != nil {
			slog.Error("cannot prune the handoffs", "err", err)
		}
		if !wait.Sleep(s.life.Context(), time.Hour) {
			return
		}
	}
}

// close waits for every task. It then ends belay's own pane servers too, if no run needs them.
func (s *server) close(listener net.Listener) {
	s.life.Close()
	_ = listener.Close()
	s.life.Wait()
	// An idle exit begins just before its last run is marked as cleaned up, so this must follow the wait.
	if slices.ContainsFunc(s.runs.Loaded(), func(state runs.State) bool { return !state.CleanedUp() }) {
		return
	}
	s.panes.EndSpares()
	s.panes.Shutdown()
	_ = os.Remove(s.dir.ShutdownMark())
	s.runner.SaveSettled(s.self, func(state runs.State) bool {
		// What a manager's agent has spent counts whenever that manager runs again.
		return state.Run.Recipe.Origin.Manager != "" || notify.Owed(s.dir, state)
	})
}
