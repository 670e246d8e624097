package minimux

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/term/attach"
	"github.com/belay/belay/internal/term/paneproto"
)

const (
	// firstPane is the only pane of each session.
	firstPane = "pane-1"
	// callTimeout bounds a call whose context does not.
	callTimeout = time.Minute
	// shutdownGrace is how long a server has to end when asked.
	shutdownGrace = 5 * time.Second
)

// Adapter is an [adapters.Adapter] and an [adapters.Attacher].
type Adapter struct{ server server }

// A server is the builtin host or the real daemon. Its methods get valid IDs only.
type server interface {
	adapters.Adapter
	link(context.Context, adapters.Pane, paneproto.Size) (attach.Link, error)
}

// NewBuiltin returns the adapter for belay's own pane host, which keeps its
// state in dir. serve is the command that runs the host there; Open starts it,
// in the root directory, when none answers.
func NewBuiltin(dir string, serve []string) *Adapter {
	return &Adapter{&builtin{dir: paneproto.HostDir(dir), serve: serve}}
}

// New returns the adapter for the real minimux, whose command is program. It
// starts one daemon for each pane, and keeps their state in dir.
func New(program, dir string) *Adapter {
	return &Adapter{&daemons{program: program, dir: absolute(dir)}}
}

// absolute makes a path that a server, which runs in /, can use.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// Probe starts no server.
func (a *Adapter) Probe(ctx context.Context) (adapters.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	info, err := a.server.Probe(ctx)
	return info, cannot("probe minimux", err)
}

// Open fills in the pane's PID and ServerPID. It refuses an ID that is in use.
func (a *Adapter) Open(ctx context.Context, spec adapters.Spec) (adapters.Pane, error) {
	var p adapters.Pane
	err := onPane(ctx, "open", spec.ID, func(ctx context.Context) (err error) {
		if len(spec.Argv) == 0 || !filepath.IsAbs(spec.Argv[0]) {
			return errors.New("the command must start with an absolute path")
		}
		if spec.Record != "" {
			spec.Record = absolute(spec.Record)
		}
		p, err = a.server.Open(ctx, spec)
		return err
	})
	return p, err
}

// Send never sends a byte twice. After an error, some may have arrived.
func (a *Adapter) Send(ctx context.Context, p adapters.Pane, input []byte) error {
	return cannot("send to pane "+p.ID, checked(p.ID, func() error { return a.server.Send(ctx, p, input) }))
}

// Read also returns the last screen of a pane whose process has ended, until
// Close. On the builtin host it does so even after the host was killed.
func (a *Adapter) Read(ctx context.Context, p adapters.Pane) (adapters.Screen, error) {
	var s adapters.Screen
	err := onPane(ctx, "read", p.ID, func(ctx context.Context) (err error) {
		s, err = a.server.Read(ctx, p)
		return err
	})
	return s, err
}

// Watch needs no hints on the builtin host, which pushes each change.
func (a *Adapter) Watch(
	ctx context.Context, p adapters.Pane, moved <-chan struct{}, changed func(adapters.Screen),
) error {
	var last *adapters.Screen
	err := checked(p.ID, func() error {
		return a.server.Watch(ctx, p, moved, func(s adapters.Screen) {
			if last == nil || !s.Equal(*last) {
				last = &s
				changed(s)
			}
		})
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return cannot("watch pane "+p.ID, err)
}

// Close returns once the pane's process has ended. The recording stays.
func (a *Adapter) Close(ctx context.Context, p adapters.Pane) error {
	return onPane(ctx, "close", p.ID, func(ctx context.Context) error { return a.server.Close(ctx, p) })
}

// Shutdown closes every pane.
func (a *Adapter) Shutdown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return cannot("shut down the pane host", a.server.Shutdown(ctx))
}

// onPane checks a pane's ID, runs step with a timeout, and says in any error what was being done.
func onPane(ctx context.Context, verb, id string, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return cannot(verb+" pane "+id, checked(id, func() error { return step(ctx) }))
}

// checked guards the paths that are made from an ID.
func checked(id string, step func() error) error {
	if !paneproto.ValidName(id) || strings.Contains(id, ".") {
		return errors.New("an ID is 1 to 64 letters, digits, '-' and '_'")
	}
	return step()
}

func cannot(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s: %w", what, err)
}

// absent reports whether err says that the pane or its server does not exist.
func absent(err error) bool {
	code := paneproto.CodeOf(err)
	return errors.Is(err, paneproto.ErrNoServer) || code == paneproto.SessionMismatch || code == paneproto.PaneNotActive
}

func address(p adapters.Pane) paneproto.Params {
	return paneproto.Params{Session: p.ID, PaneID: firstPane}
}

func screenOf(s paneproto.Snapshot) adapters.Screen {
	return adapters.NewScreen(s.VisibleText, &adapters.Cursor{X: s.Cursor.X, Y: s.Cursor.Y})
}

func pause(ctx context.Context, d time.Duration) error {
	wait.Sleep(ctx, d)
	return ctx.Err()
}

// Attach lends the pane the terminal's size. On the real daemon the view is
// polled, and as poor as the daemon's screen.
func (a *Adapter) Attach(ctx context.Context, p adapters.Pane, t adapters.Terminal) error {
	return cannot("attach to pane "+p.ID, checked(p.ID, func() error {
		return attach.Attach(ctx, t, func(size paneproto.Size) (attach.Link, error) {
			return a.server.link(ctx, p, size)
		})
	}))
}
