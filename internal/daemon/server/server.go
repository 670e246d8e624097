package server

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/filewatch"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/httplimit"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/daemon/lease"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	// linger is how long a supervisor stays with nothing to do.
	linger = 30 * time.Second
	// greetingTime is how long a brief one waits for whoever started it.
	greetingTime = 5 * time.Second
	// takeoverTimeout is how long the previous supervisor may take to exit.
	takeoverTimeout = time.Minute
)

type server struct {
	dir        statedir.Dir
	executable string
	self       proc.ID
	hub        *hubserver.Hub
	hubErr     error
	substrates substrates
	files      filewatch.Files
	leases     lease.Table
	// alerting has an entry for each alert that is being delivered.
	alerting chan struct{}

	// ctx ends when the server exits, and tasks are what it then waits for.
	ctx   context.Context
	exit  context.CancelFunc
	tasks sync.WaitGroup
	// recovered is closed once the runs that were found dead have been finished.
	recovered chan struct{}
	// greeted releases the hold for whoever started the server.
	greeted func()

	// singletons is held, after an agent's changing and before mu, while one is launched.
	singletons sync.Mutex

	// mu guards the rest, and every agent and tracked.
	mu     sync.Mutex
	agents map[string]*agent
	news   news
	// holds counts the clients, live runs, due restarts and pending ends that keep the server up.
	holds int
	// brief means that it exits as soon as there is no hold, rather than after linger.
	brief bool
	idle  *time.Timer
	// shuttingDown refuses new runs, and closing new clients.
	shuttingDown, closing bool
}

// Serve is the supervisor of a state directory. It returns when it has been
// idle for a while, or at once with brief unless it has had a background agent;
// after a shutdown; or when ctx is done, which leaves agents running. The
// calling executable must be belay's, since keepers are started from it.
func Serve(ctx context.Context, stateDir string, brief bool) (err error) {
	s := &server{dir: statedir.Dir(stateDir), brief: brief, agents: map[string]*agent{}, recovered: make(chan struct{})}
	s.alerting, s.news.raise = make(chan struct{}, maxAlerts), s.raise
	s.leases.Path, s.leases.Live = s.dir.Leases(), s.isLive
	s.ctx, s.exit = context.WithCancel(ctx)
	defer s.exit()
	lock, err := s.takeLock()
	if lock == nil {
		return err
	}
	defer lock.Close()
	if s.self, err = proc.Self(); err != nil {
		return err
	}
	if s.executable, err = os.Executable(); err != nil {
		return err
	}
	s.substrates = substrates{dir: s.dir, executable: s.executable}
	defer s.files.Close()
	defer s.serveHub()()
	reserve.Keep(stateDir)
	s.idle = time.AfterFunc(linger, s.exitIfIdle)
	s.greeted = s.hold()
	time.AfterFunc(greetingTime, s.greeted)
	if err := s.recover(); err != nil {
		return fmt.Errorf("cannot read the state directory: %w", err)
	}
	l, err := unixsock.Listen(s.dir.Socket())
	if err != nil {
		return err
	}
	s.tasks.Go(func() { s.accept(l) })
	s.tasks.Go(s.watchKeepers)
	s.tasks.Go(s.keepPruning)
	s.tasks.Go(s.pruneHandoffs)
	if !s.keepsDirectory(lock) {
		return s.abandon()
	}
	s.close(l)
	return nil
}

// takeLock returns nil and no error if another supervisor is serving.
func (s *server) takeLock() (*os.File, error) {
	for deadline := time.Now().Add(takeoverTimeout); ; time.Sleep(2 * time.Millisecond) {
		lock, err := flock.Try(s.dir.Lock())
		if !errors.Is(err, flock.ErrHeld) || time.Now().After(deadline) {
			return lock, err
		}
		if c, err := unixsock.Dial(s.ctx, s.dir.Socket()); err == nil {
			return nil, c.Close()
		}
	}
}

// serveHub starts the embedded hub. Without one the supervisor still runs, since
// it must be able to stop agents and to end their sessions on other hubs.
func (s *server) serveHub() (stop func()) {
	var l net.Listener
	if s.hub, s.hubErr = hubserver.Open(s.dir.HubStore()); s.hubErr != nil {
		log.Print(s.hubErr)
		return func() {}
	}
	if l, s.hubErr = unixsock.Listen(s.dir.HubSocket()); s.hubErr != nil {
		log.Print(s.hubErr)
		return func() { _ = s.hub.Close() }
	}
	server := &http.Server{Handler: s.hub, ReadHeaderTimeout: 10 * time.Second}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = httplimit.Serve(server, l)
	}()
	return func() {
		_ = server.Close()
		<-served
		_ = s.hub.Close()
	}
}

func (s *server) accept(l net.Listener) {
	for {
		c, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Print(err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		s.tasks.Go(func() { s.servePeer(c) })
	}
}

// close ends the substrates' servers too, if no run needs them.
func (s *server) close(l net.Listener) {
	s.mu.Lock()
	s.closing = true
	live := false
	for _, a := range s.agents {
		live = live || a.run != nil && !a.run.settled
	}
	s.mu.Unlock()
	_ = l.Close()
	s.tasks.Wait()
	if !live {
		s.substrates.shutdown()
		_ = os.Remove(s.dir.ShutdownMark())
	}
}

// hold keeps the server up until release is called. The caller holds mu, and release takes it.
func (s *server) hold() (release func()) {
	s.holds++
	return sync.OnceFunc(func() {
		s.mu.Lock()
		s.holds--
		s.idle.Reset(linger)
		brief := s.brief
		s.mu.Unlock()
		if brief {
			s.exitIfIdle()
		}
	})
}

func (s *server) exitIfIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holds == 0 {
		s.closing = true
		s.exit()
	}
}
