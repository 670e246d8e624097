package plain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/adapters"
)

// Config says what a pane's process inherits. The caller still owns the files.
type Config struct {
	// Stdin, if nil, is a pipe that Send writes to. A nil output is /dev/null.
	Stdin, Stdout, Stderr *os.File
	// Env is the whole environment. If it is nil, the caller's environment is used.
	Env []string
}

// Adapter runs panes as children, in the caller's process group.
type Adapter struct {
	config Config

	mu       sync.Mutex
	children map[string]*child
}

type child struct {
	process *os.Process
	input   *os.File      // nil if the caller gave Stdin
	sending chan struct{} // a lock that a context can give up on
}

// New returns an adapter. It starts nothing.
func New(config Config) *Adapter {
	return &Adapter{config: config, children: map[string]*child{}}
}

// Probe claims SEND, unless the input is the caller's own file.
func (a *Adapter) Probe(context.Context) (adapters.Info, error) {
	info := adapters.Info{Substrate: "plain"}
	if a.config.Stdin == nil {
		info.Capabilities.Send = adapters.Yes
	}
	return info, nil
}

// Open starts the child, and reaps it when it ends.
func (a *Adapter) Open(ctx context.Context, spec adapters.Spec) (adapters.Pane, error) {
	pid, err := a.start(ctx, spec)
	if err != nil {
		return adapters.Pane{}, fmt.Errorf("cannot start pane %s: %w", spec.ID, err)
	}
	return adapters.Pane{Version: 1, ID: spec.ID, Locator: "pid:" + strconv.Itoa(pid), PID: pid}, nil
}

func (a *Adapter) start(ctx context.Context, spec adapters.Spec) (pid int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case len(spec.Argv) == 0:
		return 0, errors.New("it has no command")
	case a.children[spec.ID] != nil:
		return 0, errors.New("its ID is in use")
	}
	cmd := &exec.Cmd{Path: spec.Argv[0], Args: spec.Argv, Env: a.config.Env, Stdin: a.config.Stdin}
	if a.config.Stdout != nil {
		cmd.Stdout = a.config.Stdout
	}
	if a.config.Stderr != nil {
		cmd.Stderr = a.config.Stderr
	}
	c := &child{sending: make(chan struct{}, 1)}
	if a.config.Stdin == nil {
		r, w, err := os.Pipe()
		if err != nil {
			return 0, err
		}
		defer r.Close()
		cmd.Stdin = r
		c.input = w
	}
	if err := cmd.Start(); err != nil {
		_ = c.input.Close()
		return 0, err
	}
	c.process = cmd.Process
	a.children[spec.ID] = c
	go func() { // lives as long as the child
		_ = cmd.Wait()
		_ = c.input.Close()
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.children, spec.ID)
	}()
	return c.process.Pid, nil
}

func (a *Adapter) child(p adapters.Pane) *child {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.children[p.ID]
}

// Send writes to the child's pipe. If ctx ends first, a part may have been written.
func (a *Adapter) Send(ctx context.Context, p adapters.Pane, input []byte) error {
	if a.config.Stdin != nil {
		return adapters.ErrUnsupported
	}
	c := a.child(p)
	if c == nil {
		return adapters.ErrGone
	}
	select {
	case c.sending <- struct{}{}:
		defer func() { <-c.sending }()
	case <-ctx.Done():
		return ctx.Err()
	}
	_ = c.input.SetWriteDeadline(time.Time{})
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.input.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	_, err := c.input.Write(input)
	if !stop() {
		<-interrupted // or its deadline could hit the next Send
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ctx.Err()
	case errors.Is(err, syscall.EPIPE), errors.Is(err, os.ErrClosed):
		return adapters.ErrGone
	}
	return err
}

// Read is unsupported.
func (*Adapter) Read(context.Context, adapters.Pane) (adapters.Screen, error) {
	return adapters.Screen{}, adapters.ErrUnsupported
}

// Watch is unsupported.
func (*Adapter) Watch(context.Context, adapters.Pane, <-chan struct{}, func(adapters.Screen)) error {
	return adapters.ErrUnsupported
}

// Close hangs the child up as a terminal would, and does not wait for its end.
func (a *Adapter) Close(_ context.Context, p adapters.Pane) error {
	c := a.child(p)
	if c == nil {
		return nil
	}
	defer c.input.Close()
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGCONT} {
		if err := c.process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return fmt.Errorf("cannot hang up pane %s: %w", p.ID, err)
		}
	}
	return nil
}

// Shutdown does nothing, as there is no server.
func (*Adapter) Shutdown(context.Context) error { return nil }
