package hubtunnel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/store/statedir"
)

// Command is the argument that makes belay's executable run Serve.
const Command = "__forward"

const (
	startTimeout = time.Minute
	stopTimeout  = 10 * time.Second
	// afterTether lets agents that died with the tether end their sessions.
	afterTether = 20 * time.Second
)

// A Forward is the tunnel by which one team's agents on one host reach the hub of State.
type Forward struct {
	State statedir.Dir
	// Key names the team, on both machines.
	Key, Host string
	Agents    []string
	// Tether, if set, is a process that the forward does not long outlive.
	Tether proc.ID
}

// startResult is what the tunnel's process tells whoever started it.
type startResult struct{ Error, Hint string }

// file holds the identity of the forward's process.
func (f Forward) file() string {
	return filepath.Join(f.State.Lent(f.Key), fmt.Sprintf("%.8x.pid", sha256.Sum256([]byte(f.Host))))
}

// Start returns once the agents can reach the hub. It replaces an earlier forward,
// since the caller has newer values of the variables by which ssh finds its keys.
func (f Forward) Start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := os.MkdirAll(f.State.Lent(f.Key), 0o700); err != nil {
		return err
	}
	lock, err := flock.Wait(ctx, f.file()+".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	executable, err := os.Executable()
	if err == nil {
		executable, err = f.State.Install(executable)
	}
	err = errors.Join(err, f.Stop(ctx))
	if err != nil {
		return err
	}
	request, _ := json.Marshal(f)
	cmd := exec.Command(executable, Command)
	cmd.Dir = "/"
	cmd.Stdin = bytes.NewReader(request)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, err := cmd.StdoutPipe()
	proc.SealInherited()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	var v startResult
	if err := json.NewDecoder(out).Decode(&v); err != nil {
		v.Error = "its forward ended at start"
	}
	go func() { _ = cmd.Wait() }()
	if v.Error != "" {
		return hint.With(fmt.Errorf("cannot lend the hub to %s: %s", f.Host, v.Error), "%s", v.Hint)
	}
	return nil
}

// Stop returns once the forward has gone, if there is one.
func (f Forward) Stop(ctx context.Context) error {
	var id proc.ID
	_ = atomicfile.ReadJSON(f.file(), &id)
	patient, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if errors.Join(id.Signal(syscall.SIGTERM), id.Wait(patient)) == nil {
		return nil
	}
	return id.Kill(ctx)
}

// Serve is the process that Start starts. hold keeps the hub of a state directory
// served until its context ends or belay is shut down, and calls served once it is.
func Serve(
	ctx context.Context, in io.Reader, out io.WriteCloser,
	hold func(ctx context.Context, dir statedir.Dir, served func()) error,
) error {
	var f Forward
	if err := json.NewDecoder(in).Decode(&f); err != nil {
		return err
	}
	tell := func(err error) {
		var v startResult
		if err != nil {
			v = startResult{err.Error(), hint.Of(err)}
		}
		_ = json.NewEncoder(out).Encode(v)
		_ = out.Close()
	}
	self, err := proc.Self()
	err = errors.Join(err, atomicfile.WriteJSON(f.file(), self))
	if err != nil {
		tell(err)
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if f.Tether.PID != 0 {
		go func() {
			_ = f.Tether.Wait(ctx)
			time.AfterFunc(afterTether, cancel)
		}()
	}
	served := make(chan struct{})
	held := make(chan error, 1)
	go func() {
		defer cancel()
		held <- hold(ctx, f.State, func() { close(served) })
	}()
	select {
	case <-served:
		f.serve(ctx, tell)
		cancel()
		return <-held
	case err := <-held:
		tell(errors.Join(errors.New("the hub is not served"), err))
		return err
	}
}
