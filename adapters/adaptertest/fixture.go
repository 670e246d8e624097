package adaptertest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/testing/testenv"
)

// fixture is one case's substrate.
type fixture struct {
	*testing.T
	adapters.Adapter
	ctx        context.Context
	info       adapters.Info
	newAdapter func() adapters.Adapter
}

func newFixture(t *testing.T, newAdapter func() adapters.Adapter) *fixture {
	// Not t.Context(), which ends before the clean-ups that use this one.
	ctx, cancel := context.WithTimeout(context.Background(), 3*testenv.Patience)
	t.Cleanup(cancel)
	f := &fixture{T: t, Adapter: newAdapter(), ctx: ctx, newAdapter: newAdapter}
	t.Cleanup(func() { f.must(f.Shutdown(ctx)) })
	var err error
	f.info, err = f.Probe(ctx)
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wantErr(call string, got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Fatalf("%s returned %v, want %q", call, got, want)
	}
}

func (f *fixture) hasScreen() bool { return f.info.Capabilities.ReadScreen != "" }

func (f *fixture) needScreen() {
	if !f.hasScreen() {
		f.Skip("READ_SCREEN is not claimed")
	}
}

func newID() string { return "t-" + rand.Text()[:10] }

// pane is an open pane, and the test's line to the puppet in it.
type pane struct {
	adapters.Pane
	f       *fixture
	argv    []string
	process proc.ID
	conn    net.Conn
}

func (f *fixture) open() *pane { return f.openSpec(adapters.Spec{ID: newID(), Title: "puppet"}) }

// openSpec runs a puppet, with spec.Argv as its arguments.
func (f *fixture) openSpec(spec adapters.Spec) *pane {
	f.Helper()
	dir := f.TempDir()
	self, err := os.Executable()
	f.must(err)
	spec.Argv = append([]string{filepath.Join(dir, puppetName)}, spec.Argv...)
	f.must(os.Symlink(self, spec.Argv[0]))
	l, err := unixsock.Listen(filepath.Join(dir, puppetSocket))
	f.must(err)
	defer l.Close()
	defer time.AfterFunc(testenv.Patience, func() { _ = l.Close() }).Stop()

	// The pane must outlive the context of the call that opened it.
	ctx, cancel := context.WithCancel(f.ctx)
	p := &pane{f: f, argv: spec.Argv}
	p.Pane, err = f.Open(ctx, spec)
	cancel()
	f.must(err)
	f.Cleanup(func() { f.must(f.Close(f.ctx, p.Pane)) })
	p.conn, err = l.Accept()
	if err != nil {
		f.Fatalf("the pane's program never started: %v", err)
	}
	f.Cleanup(p.exit)
	p.process, err = proc.Find(p.report().PID)
	f.must(err)
	return p
}

// print returns once the puppet has written text to its terminal.
func (p *pane) print(text string) (r report) {
	p.f.Helper()
	p.f.must(p.conn.SetDeadline(time.Now().Add(testenv.Patience)))
	p.f.must(json.NewEncoder(p.conn).Encode(order{Print: text}))
	p.f.must(json.NewDecoder(p.conn).Decode(&r))
	return r
}

func (p *pane) report() report {
	p.f.Helper()
	return p.print("")
}

// exit makes the puppet end by itself.
func (p *pane) exit() {
	_ = p.conn.Close()
	p.awaitEnd()
}

func (p *pane) awaitEnd() {
	p.f.Helper()
	testenv.Eventually(p.f, "the pane's process to end", func() bool { return !p.process.Alive() })
}

// awaitInput checks all the input that the puppet has had.
func (p *pane) awaitInput(want string) {
	p.f.Helper()
	var got string
	testenv.Eventually(p.f, "the input to arrive", func() bool {
		got = string(p.report().Input)
		return got == want || !strings.HasPrefix(want, got)
	})
	if got != want {
		p.f.Fatalf("got %d bytes of input, %.300q; want %d, %.300q", len(got), got, len(want), want)
	}
}

func (p *pane) awaitSize(cols, rows int) {
	p.f.Helper()
	testenv.Eventually(p.f, "the pane's size", func() bool {
		r := p.report()
		return r.Cols == cols && r.Rows == rows
	})
}

// awaitText returns the first screen that shows text.
func (p *pane) awaitText(a adapters.Adapter, text string) (s adapters.Screen) {
	p.f.Helper()
	testenv.Eventually(p.f, "the screen to show "+text, func() bool {
		var err error
		s, err = a.Read(p.f.ctx, p.Pane)
		p.f.must(err)
		return strings.Contains(s.Text(), text)
	})
	return s
}

// task is a call that runs in the background, no longer than its test.
type task struct {
	f      *fixture
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (f *fixture) start(call func(context.Context) error) *task {
	ctx, cancel := context.WithCancel(f.ctx)
	t := &task{f: f, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		t.err = call(ctx)
	}()
	f.Cleanup(func() {
		cancel()
		_ = t.wait()
	})
	return t
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

func (t *task) wait() error {
	t.f.Helper()
	testenv.Eventually(t.f, "the call to return", t.ended)
	return t.err
}
