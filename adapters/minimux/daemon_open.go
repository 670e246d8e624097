package minimux

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/term/paneproto"
)

const (
	// dropMasters closes the PTY masters that the daemon leaks to its children,
	// which would otherwise get no hang-up when it dies.
	dropMasters = `exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-; `
	// wrapper tells its pid, which the daemon does not, and runs the command only
	// once that pid is on record. $0 is the pane's directory.
	wrapper = dropMasters + `echo $$ >"$0/pid"; n=0
until [ -e "$0/pane.json" ]; do [ -d "$0" ] && [ $((n += 1)) -lt 1200 ] || exit 125; sleep 0.05; done
exec "$@"`
	// hangUpGrace is how long a process that was hung up on has before it is killed.
	hangUpGrace = 2 * time.Second
)

// daemons drives the real minimux. Its daemon serves one request at a time and
// stalls every pane meanwhile, so each pane gets its own.
type daemons struct{ program, dir string }

// record is what Open leaves on disk for every later call.
type record struct {
	Socket    string  `json:"socket"`
	Daemon    proc.ID `json:"daemon"`
	Process   proc.ID `json:"process"`
	Recording string  `json:"recording,omitempty"`
}

// paneFile returns a path in the directory that belay keeps for a pane.
func (d *daemons) paneFile(id, name string) string { return filepath.Join(d.dir, "panes", id, name) }

// sessionFile returns a path in the directory that the daemon keeps for a pane's session.
func (d *daemons) sessionFile(id, name string) string {
	return filepath.Join(d.dir, "sessions", id, name)
}

func (d *daemons) load(id string) (r record, err error) {
	err = atomicfile.ReadJSON(d.paneFile(id, "pane.json"), &r)
	if errors.Is(err, fs.ErrNotExist) {
		err = adapters.ErrGone
	}
	return r, err
}

// cli runs the minimux command in a session of its own, because the daemon
// that it starts does not detach itself.
func cli[R any](ctx context.Context, d *daemons, args ...string) (R, error) {
	var reply paneproto.Reply[R]
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, d.program, args...)
	cmd.Path = absolute(cmd.Path)
	cmd.Dir = "/"
	cmd.Env = append(cleanEnv("PATH"), "MINIMUX_STATE_DIR="+d.dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	// The exit status is 0 for some refusals, so the reply comes first.
	decodeErr := json.Unmarshal(out, &reply)
	switch {
	case reply.Error != nil:
		err = reply.Error
	case err == nil:
		err = decodeErr
	case stderr.Len() > 0:
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	if err != nil {
		err = fmt.Errorf("%s %s: %w", d.program, args[0], err)
	}
	return reply.Result, err
}

func (d *daemons) Probe(ctx context.Context) (adapters.Info, error) {
	health, err := cli[struct{ Product, Version string }](ctx, d, "system.health")
	if err != nil {
		return adapters.Info{}, err
	}
	if health.Product != "minimux" || health.Version != "0.1.1" && health.Version != "0.2.0" {
		err := fmt.Errorf("%s is %q version %q, which belay does not know", d.program, health.Product, health.Version)
		return adapters.Info{}, hint.With(err, "install minimux 0.1.1 or 0.2.0, or use the builtin substrate")
	}
	// Without ps, minimux takes a live daemon for dead and deletes its socket.
	for _, name := range []string{"ps", "setsid"} {
		if _, err := exec.LookPath(name); err != nil {
			return adapters.Info{}, hint.With(err, "install %s, which minimux panes need", name)
		}
	}
	const partial = adapters.Partial
	return adapters.Info{Substrate: "minimux", Version: health.Version, Capabilities: adapters.Capabilities{
		Send: partial, EnterProof: partial, ReadScreen: partial, WaitIdle: partial,
		Events: adapters.Polled, Recording: partial,
	}}, nil
}

func (d *daemons) Open(ctx context.Context, spec adapters.Spec) (adapters.Pane, error) {
	if _, err := d.Probe(ctx); err != nil {
		return adapters.Pane{}, err
	}
	if _, err := exec.LookPath(spec.Argv[0]); err != nil {
		return adapters.Pane{}, err
	}
	// The daemon stores all input in the clear. It also never checks for a name in use.
	if err := os.MkdirAll(filepath.Join(d.dir, "panes"), 0o700); err != nil {
		return adapters.Pane{}, err
	}
	if err := errors.Join(os.Chmod(d.dir, 0o700), os.Mkdir(d.paneFile(spec.ID, ""), 0o700)); err != nil {
		return adapters.Pane{}, err
	}
	r, err := d.start(ctx, spec)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		return adapters.Pane{}, errors.Join(err, d.Close(ctx, adapters.Pane{ID: spec.ID}))
	}
	return adapters.Pane{
		Version: 1, ID: spec.ID, Locator: spec.ID + ":" + firstPane, PID: r.Process.PID, ServerPID: r.Daemon.PID,
	}, nil
}

func (d *daemons) start(ctx context.Context, spec adapters.Spec) (r record, err error) {
	// Cancelling the command half-way would leave a daemon that Close cannot yet find.
	whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	_, err = cli[struct{}](whole, d, "run", "--name", spec.ID, "--", "/bin/sh", "-c", dropMasters+"exec /bin/sh")
	if err != nil {
		return r, err
	}
	r, err = d.awaitDaemon(whole, spec.ID)
	if err != nil {
		return r, err
	}
	// setsid gives the pane the session and controlling terminal that the daemon does not.
	setsid, err := exec.LookPath("setsid")
	if err != nil {
		return r, err
	}
	create := paneproto.Params{
		Session: spec.ID, Cols: adapters.Cols, Rows: adapters.Rows, Env: paneproto.PaneEnv(),
		Argv: append([]string{setsid, "-c", "/bin/sh", "-c", wrapper, d.paneFile(spec.ID, "")}, spec.Argv...),
	}
	if _, err := paneproto.Call[struct{}](ctx, r.Socket, "pane.create", create); err != nil {
		return r, err
	}
	r.Recording = spec.Record
	if r.Recording != "" {
		start := paneproto.Params{Session: spec.ID, PaneID: firstPane, Path: r.Recording, Policy: "stop_recording"}
		if _, err := paneproto.Call[struct{}](ctx, r.Socket, "record.start", start); err != nil {
			return r, err
		}
	}
	r.Process, err = d.awaitWrapper(ctx, spec.ID)
	if err != nil {
		return r, fmt.Errorf("the pane's process did not start: %w", err)
	}
	return r, atomicfile.WriteJSON(d.paneFile(spec.ID, "pane.json"), r)
}

// awaitDaemon waits for a new daemon to listen. The command reports success once
// the socket file exists, which is earlier, and is so even if the daemon died.
func (d *daemons) awaitDaemon(ctx context.Context, id string) (record, error) {
	for deadline := time.Now().Add(shutdownGrace); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if r, err := d.discover(ctx, id); err != nil || r.Daemon.PID != 0 {
			return r, err
		}
	}
	logged := lastLine(d.sessionFile(id, "daemon.log"))
	return record{}, fmt.Errorf("the daemon does not listen; its log ends with %q", logged)
}

// discover finds a session's daemon, if it runs, with no record to go by.
func (d *daemons) discover(ctx context.Context, id string) (r record, err error) {
	socket, err := os.ReadFile(d.sessionFile(id, "control.path"))
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	r.Socket = string(socket)
	r.Daemon, err = listener(ctx, r.Socket)
	return r, err
}

// awaitWrapper waits for the wrapper's pid.
func (d *daemons) awaitWrapper(ctx context.Context, id string) (proc.ID, error) {
	for {
		text, _ := os.ReadFile(d.paneFile(id, "pid"))
		if pid, err := strconv.Atoi(string(bytes.TrimSpace(text))); err == nil {
			return proc.Find(pid)
		}
		if err := pause(ctx, 5*time.Millisecond); err != nil {
			return proc.ID{}, err
		}
	}
}

// Close ends the pane's process itself, because the daemon may be dead, or
// stuck on that process's output.
func (d *daemons) Close(ctx context.Context, p adapters.Pane) error {
	r, err := d.load(p.ID)
	if errors.Is(err, adapters.ErrGone) {
		r, err = d.discover(ctx, p.ID)
	}
	if err != nil {
		return err
	}
	err = errors.Join(hangUp(ctx, r.Process), stopServer(ctx, r.Daemon, r.Socket, "session.terminate", address(p)))
	if err != nil {
		return err
	}
	if info, err := os.Lstat(r.Socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(r.Socket) // a killed daemon leaves it in /tmp
	}
	return errors.Join(os.RemoveAll(d.sessionFile(p.ID, "")), os.RemoveAll(d.paneFile(p.ID, "")))
}

func hangUp(ctx context.Context, process proc.ID) error {
	grace, cancel := context.WithTimeout(ctx, hangUpGrace)
	defer cancel()
	if process.Signal(syscall.SIGHUP) == nil && process.Wait(grace) == nil {
		return nil
	}
	if now, _ := proc.Find(process.PID); now == process {
		_ = syscall.Kill(-process.PID, syscall.SIGKILL) // it leads its group, and still has the id
	}
	return process.Kill(ctx)
}

func (d *daemons) Shutdown(ctx context.Context) error {
	panes, err := os.ReadDir(filepath.Join(d.dir, "panes"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	errs := make([]error, len(panes))
	var closing sync.WaitGroup
	for i, p := range panes {
		closing.Go(func() { errs[i] = d.Close(ctx, adapters.Pane{ID: p.Name()}) })
	}
	closing.Wait()
	return errors.Join(errs...)
}
