package local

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
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/store/rekey"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// helloTimeout is how long a supervisor may take to answer the first call.
const helloTimeout = 45 * time.Second

// A dialer connects to the supervisor's socket. It starts a supervisor if none runs, and replaces an older one.
type dialer struct {
	dir        statedir.Dir
	executable string
	// handlers answer the calls that the supervisor makes to this client.
	handlers rpc.Handlers

	mu sync.Mutex
	// process is the supervisor that the last successful Dial reached.
	process proc.ID
}

func (d *dialer) Describe(err error) error { return err }

// InDoubt is true only for a silent supervisor. One that answers adds the warning itself.
func (d *dialer) InDoubt(err error) bool { return errors.Is(err, control.ErrSilent) }

func (d *dialer) lastSupervisor() proc.ID {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.process
}

func (d *dialer) Dial(ctx context.Context, exitWhenIdle bool) (*rpc.Conn, error) {
	if runtime.GOOS != "linux" {
		err := fmt.Errorf("belay supervises agents on Linux only: %w", errors.ErrUnsupported)
		return nil, hint.With(err, "name a Linux host with --host or %s", service.HostVariable)
	}
	if err := d.dir.Make(); err != nil {
		return nil, err
	}
	// A wrong key is refused where it matters. It must not keep anyone from stopping an agent.
	_ = rekey.Locate(d.dir)
	// The supervisor knows its own executable by its real path, so use that throughout.
	realPath, err := filepath.EvalSymlinks(string(d.dir))
	if err != nil {
		return nil, err
	}
	dir := statedir.Dir(realPath)
	conn, welcome, err := d.greet(ctx, dir, exitWhenIdle)
	if err != nil {
		return nil, err
	}
	if semver.Compare(control.Build(), welcome.Build) > 0 {
		retired := d.retire(ctx, dir, welcome.Supervisor)
		if retired {
			conn.Close()
			conn, welcome, err = d.greet(ctx, dir, exitWhenIdle)
		}
	}
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.process = welcome.Supervisor
	return conn, nil
}

// retire ends a supervisor that is older than this belay, and reports whether it did. Its agents keep running.
// It first installs this belay, so that a new supervisor can take over.
func (d *dialer) retire(ctx context.Context, dir statedir.Dir, old proc.ID) bool {
	if _, err := dir.Install(d.executable); err != nil {
		return false
	}
	if err := old.Signal(syscall.SIGTERM); err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, exitTimeout)
	defer cancel()
	_ = old.Wait(ctx)
	return true
}

// greet connects to the supervisor and makes the first call, which checks the protocol's version.
func (d *dialer) greet(ctx context.Context, dir statedir.Dir, exitWhenIdle bool) (*rpc.Conn, api.Welcome, error) {
	socket, err := control.Dial(ctx, dir, func() ([]string, error) { return d.prepareStart(dir, exitWhenIdle) })
	if err != nil {
		return nil, api.Welcome{}, err
	}
	conn := rpc.NewSupervisorConn(socket, d.handlers)
	greeting, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	welcome, err := api.Hello.Call(greeting, conn, api.Greeting{Version: api.Version})
	if err != nil {
		conn.Close()
		if greeting.Err() != nil && ctx.Err() == nil {
			err = control.ErrSilent
		}
		return nil, api.Welcome{}, err
	}
	return conn, welcome, nil
}

// prepareStart installs belay in the state directory, and returns the command line of a new supervisor.
func (d *dialer) prepareStart(dir statedir.Dir, exitWhenIdle bool) ([]string, error) {
	source := d.executable
	if source == "" {
		var err error
		source, err = trust.Of(dir).LookPath("belay")
		if err != nil {
			return nil, fmt.Errorf("cannot start a supervisor: %w", err)
		}
	}
	executable, err := dir.Install(source)
	if reserve.Full(err) {
		// On a full disk, use the belay that was installed last, so that agents can still be stopped.
		last, lastErr := dir.Current()
		if lastErr == nil {
			executable, err = last, nil
		}
	}
	if err != nil {
		return nil, err
	}
	_ = os.Remove(dir.ShutdownMark())
	argv := []string{executable, api.SupervisorCommand, string(dir)}
	if exitWhenIdle {
		argv = append(argv, api.BriefFlag)
	}
	return argv, nil
}
