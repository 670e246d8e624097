package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/mod/semver"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/store/rekey"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

const (
	// maxReconnects is how many supervisors in a row may die under one call.
	maxReconnects = 8
	helloTimeout  = 45 * time.Second
	exitTimeout   = 45 * time.Second
)

// Options configure a Client. The zero value is what the belay command uses,
// but for Executable.
type Options struct {
	// StateDir is by default $BELAY_STATE, or else belay under $XDG_STATE_HOME.
	StateDir string
	// Executable is the belay to start a supervisor from; by default the one on PATH.
	Executable string
	// Host is an ssh destination, whose own belay and state directory are then
	// used. Paths and variables are the host's, but for those that a Spec's Env
	// names and that are set here. Run is refused. "" and "local" are this machine.
	Host string
	// Batch keeps ssh from asking for a password or about a host key.
	Batch bool
}

// A Client commands the supervisor of one state directory, and is safe for
// concurrent use. It connects at its first call, starts a supervisor if none
// runs, and carries a call over to the next supervisor if one dies.
type Client struct {
	dir        statedir.Dir
	executable string
	host       remote.Host

	// mu is never held during I/O.
	mu         sync.Mutex
	link       *remote.Link
	conn       *rpc.Conn
	supervisor proc.ID
	// dialing is set while one caller connects for all.
	dialing *dial
	// gaveUp means that GiveUpAfter has found the supervisor silent.
	gaveUp bool

	// foregrounds are the runs that Run is starting, by name.
	foregrounds sync.Map
	// others are the Clients that On has made, by host.
	others sync.Map
}

// NewClient returns a Client. It touches nothing.
func NewClient(o Options) (c *Client, err error) {
	if o.Host != "" && o.Host != remote.Local {
		return clientOf(remote.Host{Name: o.Host, Batch: o.Batch}), remote.Check(o.Host)
	}
	c = &Client{executable: o.Executable}
	if o.StateDir == "" {
		c.dir, err = statedir.Default()
	} else {
		o.StateDir, err = filepath.Abs(o.StateDir)
		c.dir = statedir.Dir(o.StateDir)
	}
	return c, err
}

// Close disconnects. If that leaves a supervisor with no reason to stay, it waits for its exit.
func (c *Client) Close() error {
	for _, other := range c.others.Range {
		_ = other.(*Client).Close()
	}
	c.mu.Lock()
	dialing := c.dialing
	c.mu.Unlock()
	if dialing != nil {
		dialing.cancel(nil)
		<-dialing.done
	}
	c.mu.Lock()
	link, conn, supervisor := c.link, c.conn, c.supervisor
	if !c.remote() {
		c.conn = nil
	}
	c.mu.Unlock()
	if link != nil {
		link.Close()
	}
	if conn == nil || c.remote() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitTimeout)
	defer cancel()
	brief, cancelBrief := context.WithTimeout(ctx, 2*time.Second)
	defer cancelBrief()
	farewell, _ := api.Leave.Call(brief, conn, rpc.None{})
	conn.Close()
	if farewell.Exiting {
		return supervisor.Wait(ctx)
	}
	return nil
}

// A dial is one attempt to connect.
type dial struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
}

func (d *dial) wait(ctx context.Context) error {
	select {
	case <-d.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// connect returns the live connection. A supervisor started for it with brief
// stays only if it gets a background agent.
func (c *Client) connect(ctx context.Context, brief bool) (*rpc.Conn, error) {
	for {
		c.mu.Lock()
		conn, other := c.conn, c.dialing
		switch {
		case c.gaveUp:
			c.mu.Unlock()
			return nil, control.ErrSilent
		case conn != nil && !conn.Ended():
			c.mu.Unlock()
			return conn, nil
		case other == nil:
			dialing, cancel := context.WithCancelCause(ctx)
			c.dialing = &dial{cancel: cancel, done: make(chan struct{})}
			c.mu.Unlock()
			// A client that outlives a shutdown is to leave no supervisor.
			return c.dialForAll(dialing, brief || conn != nil)
		}
		c.mu.Unlock()
		if err := other.wait(ctx); err != nil {
			return nil, whyEnded(ctx, err)
		}
	}
}

// dialForAll makes the dial that c.dialing stands for, and then lets the other callers go on.
func (c *Client) dialForAll(ctx context.Context, brief bool) (*rpc.Conn, error) {
	conn, err := c.dial(ctx, brief)
	err = whyEnded(ctx, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.conn = conn
	}
	c.dialing.cancel(nil)
	close(c.dialing.done)
	c.dialing = nil
	return conn, err
}

// whyEnded replaces a bare error of ctx with ErrSilent, if that is why ctx has ended.
func whyEnded(ctx context.Context, err error) error {
	if err != nil && errors.Is(err, ctx.Err()) && errors.Is(context.Cause(ctx), control.ErrSilent) {
		return control.ErrSilent
	}
	return err
}

func (c *Client) dial(ctx context.Context, brief bool) (*rpc.Conn, error) {
	if c.remote() {
		return c.dialHost(ctx)
	} else if runtime.GOOS != "linux" {
		return nil, hint.With(fmt.Errorf("belay supervises agents on Linux only: %w", errors.ErrUnsupported), "name a Linux host with --host or %s", remote.Variable)
	}
	if err := c.dir.Make(); err != nil {
		return nil, err
	}
	_ = rekey.Locate(c.dir) // a wrong key is refused where it matters, and keeps nobody from a stop
	// The supervisor knows its own executable by its real path, so use that throughout.
	dir, err := filepath.EvalSymlinks(string(c.dir))
	if err != nil {
		return nil, err
	}
	conn, welcome, err := c.greet(ctx, statedir.Dir(dir), brief)
	if err == nil && semver.Compare(control.Build(), welcome.Build) > 0 && c.retire(ctx, statedir.Dir(dir), welcome.Supervisor) {
		conn.Close()
		conn, welcome, err = c.greet(ctx, statedir.Dir(dir), brief)
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.supervisor = welcome.Supervisor
	return conn, nil
}

// retire ends a supervisor that is older than this belay, which leaves its agents
// running. It does so only once this belay is ready to take its place.
func (c *Client) retire(ctx context.Context, dir statedir.Dir, old proc.ID) bool {
	if _, err := dir.Install(c.executable); err != nil || old.Signal(syscall.SIGTERM) != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, exitTimeout)
	defer cancel()
	_ = old.Wait(ctx)
	return true
}

func (c *Client) greet(ctx context.Context, dir statedir.Dir, brief bool) (_ *rpc.Conn, welcome api.Welcome, err error) {
	socket, err := control.Dial(ctx, dir, func() ([]string, error) { return c.supervisorCommand(dir, brief) })
	if err != nil {
		return nil, welcome, err
	}
	handlers := rpc.Handlers{}
	api.OpenPlain.Handle(handlers, c.openPlain)
	api.Show.Handle(handlers, c.show)
	conn := rpc.NewSupervisorConn(socket, handlers)
	greeting, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	if welcome, err = api.Hello.Call(greeting, conn, api.Greeting{Version: api.Version}); err != nil {
		conn.Close()
		if greeting.Err() != nil && ctx.Err() == nil {
			err = control.ErrSilent
		}
	}
	return conn, welcome, err
}

func (c *Client) supervisorCommand(dir statedir.Dir, brief bool) ([]string, error) {
	executable := c.executable
	if executable == "" {
		var err error
		if executable, err = trust.Of(dir).LookPath("belay"); err != nil {
			return nil, fmt.Errorf("cannot start a supervisor: %w", err)
		}
	}
	executable, err := dir.Install(executable)
	// On a full disk the last belay must do, so that agents can be stopped.
	if current, none := dir.Current(); none == nil && reserve.Full(err) {
		executable, err = current, nil
	}
	if err != nil {
		return nil, err
	}
	_ = os.Remove(dir.ShutdownMark())
	argv := []string{executable, api.SupervisorCommand, string(dir)}
	if brief {
		argv = append(argv, api.BriefFlag)
	}
	return argv, nil
}

// call makes a call that is safe to repeat.
func call[P, R any](ctx context.Context, c *Client, m rpc.Method[P, R], params P) (result R, err error) {
	for attempt := 0; ; attempt++ {
		var conn *rpc.Conn
		if conn, err = c.connect(ctx, attempt > 0 || string(m) == string(api.Spawn)); err == nil {
			result, err = m.Call(ctx, conn, params)
		}
		if !errors.Is(err, rpc.ErrLost) || attempt == maxReconnects {
			return result, c.explain(whyEnded(ctx, err))
		}
		if conn != nil {
			conn.Close()
		}
		wait.Sleep(ctx, time.Duration(attempt)*20*time.Millisecond)
	}
}

// callOnce makes a call about an agent that is not safe to repeat.
func callOnce[P, R any](ctx context.Context, c *Client, t Target, m rpc.Method[P, R], params P) (result R, err error) {
	if _, err := c.Status(ctx, t); err != nil {
		return result, err
	}
	conn, err := c.connect(ctx, false)
	if err != nil {
		return result, err
	}
	result, err = m.Call(ctx, conn, params)
	return result, c.explain(whyEnded(ctx, err))
}
