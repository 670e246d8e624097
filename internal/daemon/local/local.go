package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	// exitTimeout bounds the wait for a supervisor to exit.
	exitTimeout = 45 * time.Second
	// leaveTimeout bounds the last call on a connection.
	leaveTimeout = 2 * time.Second
	// awaitInterval is how often AwaitSupervisor tries the socket.
	awaitInterval = 2 * time.Second
)

// Service implements service.Service on this machine.
type Service struct {
	service.Direct
	dir        statedir.Dir
	executable string
	dialer     *dialer
	// foregrounds holds a *foreground for each run that Run is following, by name.
	foregrounds sync.Map
}

var _ service.Service = (*Service)(nil)

// New returns the Service for a state directory, and touches nothing. executable is the belay to start a
// supervisor from; if it is empty, the one on PATH is used.
func New(dir statedir.Dir, executable string) *Service {
	s := &Service{dir: dir, executable: executable}
	s.dialer = &dialer{dir: dir, executable: executable, handlers: rpc.Handlers{}}
	api.OpenPlain.Handle(s.dialer.handlers, s.openPlain)
	api.Show.Handle(s.dialer.handlers, s.show)
	s.Connection = service.NewConnection(s.dialer)
	return s
}

// AwaitSupervisor returns once a supervisor accepts connections. It starts none.
func (s *Service) AwaitSupervisor(ctx context.Context) error {
	for ctx.Err() == nil {
		conn, err := unixsock.Dial(ctx, s.dir.Socket())
		if err == nil {
			return conn.Close()
		}
		wait.Sleep(ctx, awaitInterval)
	}
	return ctx.Err()
}

// Shutdown stops every run, and returns them once the supervisor has exited too.
func (s *Service) Shutdown(ctx context.Context, grace time.Duration) (api.Overview, error) {
	if _, err := os.Stat(string(s.dir)); errors.Is(err, os.ErrNotExist) {
		return api.Overview{Agents: []run.Status{}}, nil
	}
	overview, err := service.Call(ctx, s.Connection, api.Shutdown, api.StopParams{Grace: grace})
	if err != nil {
		return overview, err
	}
	ctx, cancel := context.WithTimeout(ctx, exitTimeout)
	defer cancel()
	if err := s.dialer.lastSupervisor().Wait(ctx); err != nil {
		return overview, fmt.Errorf("cannot see the supervisor exit: %w", err)
	}
	return overview, nil
}

// Close disconnects. If the supervisor exits as a result, Close waits for that.
func (s *Service) Close() error {
	s.CancelDial()
	conn := s.Release()
	if conn == nil {
		return nil
	}
	process := s.dialer.lastSupervisor()
	ctx, cancel := context.WithTimeout(context.Background(), exitTimeout)
	defer cancel()
	leaving, cancelLeaving := context.WithTimeout(ctx, leaveTimeout)
	defer cancelLeaving()
	wasOpen := !conn.Ended()
	farewell, err := api.Leave.Call(leaving, conn, rpc.None{})
	conn.Close()
	// A supervisor that has already begun to exit hangs up without an answer.
	exiting := farewell.Exiting || wasOpen && errors.Is(err, rpc.ErrLost)
	if exiting && process.PID != os.Getpid() { // a Go program may be its own supervisor
		return process.Wait(ctx)
	}
	return nil
}

// statusOf is Status for one agent that has a run. Status itself takes an empty name to mean all agents.
func (s *Service) statusOf(ctx context.Context, t api.Target) (run.Status, error) {
	if t.Name == "" {
		return run.Status{}, api.ErrNotFound.Errorf(`there is no agent named ""`)
	}
	overview, err := s.Status(ctx, t)
	if err != nil {
		return run.Status{}, err
	}
	return overview.Agents[0], api.CheckHasRun(overview.Agents[0])
}

// targetOf names exactly the run that st describes.
func targetOf(st run.Status) api.Target {
	return api.Target{Name: st.Name, Generation: st.Generation}
}

// isActive reports whether a run is live or about to be restarted.
func isActive(st run.Status) bool {
	return st.State != lifecycle.Ended || !st.RestartAt.IsZero()
}

// findAgent returns the agent of this name in an Overview.
func findAgent(overview api.Overview, name string) (run.Status, bool) {
	for _, st := range overview.Agents {
		if st.Name == name {
			return st, true
		}
	}
	return run.Status{}, false
}
