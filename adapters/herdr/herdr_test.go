package herdr_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/herdr"
	"github.com/belay/belay/internal/base/proc"
	testherdr "github.com/belay/belay/internal/testing/fakes/herdr"
	"github.com/belay/belay/internal/testing/testenv"
)

type fixture struct {
	*testing.T
	*herdr.Adapter
	server *testherdr.Server
}

// start gives the real herdr if BELAY_TEST_HERDR names it.
func start(t *testing.T) fixture { return on(t, testherdr.Start) }

func on(t *testing.T, start func(testing.TB) *testherdr.Server) fixture {
	t.Parallel()
	server := start(t)
	return fixture{t, herdr.New(herdr.Config{Socket: server.Socket}), server}
}

func (f fixture) open(id, script string) adapters.Pane {
	p, err := f.Open(f.Context(), adapters.Spec{ID: id, Title: "dev-1", Argv: []string{"/bin/sh", "-c", script}})
	must(f.T, err)
	return p
}

func (f fixture) awaitText(p adapters.Pane, text string) {
	testenv.Eventually(f, text, func() bool {
		s, err := f.Read(f.Context(), p)
		must(f.T, err)
		return strings.Contains(s.Text(), text)
	})
}

// calls counts requests, which only the stand-in does.
func (f fixture) calls(methods ...string) (n int) {
	for _, method := range methods {
		if f.server.StandIn != nil {
			n += f.server.StandIn.Calls(method)
		}
	}
	return n
}

func (f fixture) awaitCalls(method string, n int) {
	testenv.Eventually(f, method, func() bool { return f.server.StandIn == nil || f.calls(method) >= n })
}

// watch starts a Watch, and returns its latest text and a wait for its result.
func (f fixture) watch(p adapters.Pane, moved <-chan struct{}) (text *atomic.Value, wait func() error) {
	ctx, cancel := context.WithTimeout(f.Context(), testenv.Patience)
	text, done := new(atomic.Value), make(chan error, 1)
	go func() { done <- f.Watch(ctx, p, moved, func(s adapters.Screen) { text.Store(s.Text()) }) }()
	wait = sync.OnceValue(func() error { return <-done })
	f.Cleanup(func() {
		cancel()
		_ = wait()
	})
	return text, wait
}

// checkShellUntouched tries every call on a pane that came back as a shell.
func (f fixture) checkShellUntouched(p adapters.Pane) {
	f.Helper()
	touches := f.calls("pane.send_text", "pane.close", "pane.read")
	_, readErr := f.Read(f.Context(), p)
	_, watch := f.watch(p, nil)
	for call, err := range map[string]error{
		"Read": readErr, "Watch": watch(),
		"Send":   f.Send(f.Context(), p, []byte("echo a prompt\r")),
		"Report": f.Report(f.Context(), p, "dev-1", "idle"),
	} {
		if !errors.Is(err, adapters.ErrGone) {
			f.Errorf("%s returned %v, want ErrGone", call, err)
		}
	}
	must(f.T, f.Close(f.Context(), p))
	must(f.T, f.Close(f.Context(), adapters.Pane{ID: p.ID}))
	if n := f.calls("pane.send_text", "pane.close", "pane.read") - touches; n > 0 {
		f.Errorf("the shell got %d calls", n)
	}
	if panes := f.server.Panes(); len(panes) != 1 || panes[0].ID != p.Locator || panes[0].Tab != "dev-1 (ended)" {
		f.Errorf("the panes are %v, want the shell at %s, marked as ended", panes, p.Locator)
	}
}

func TestRestartBringsBackAShell(t *testing.T) {
	f := start(t)
	p := f.open("a", "exec cat")
	_, wait := f.watch(p, make(chan struct{}))
	f.awaitCalls("events.subscribe", 1)
	f.server.Restart()
	if err := wait(); !errors.Is(err, adapters.ErrGone) {
		t.Errorf("Watch returned %v", err)
	}
	f.checkShellUntouched(p)

	// The launched process may outlive the server, so its being alive proves nothing.
	self, err := proc.Self()
	must(t, err)
	p.PID, p.Data["start"] = self.PID, fmt.Sprint(self.Start)
	f.checkShellUntouched(p)
}

func TestLiveHandoff(t *testing.T) {
	f := start(t)
	p := f.open("a", "exec cat")
	text, wait := f.watch(p, make(chan struct{}))
	f.awaitCalls("events.subscribe", 1)
	f.server.Handoff()
	f.awaitCalls("events.subscribe", 2)
	testenv.Eventually(t, "Watch to give a screen", func() bool { return text.Load() != nil })

	must(t, syscall.Kill(p.PID, syscall.SIGKILL)) // herdr sends no event for this
	if err := wait(); !errors.Is(err, adapters.ErrGone) {
		t.Errorf("Watch returned %v", err)
	}
	f.checkShellUntouched(p)
}

func TestReplayedEventsEndNothing(t *testing.T) {
	f := start(t)
	must(t, f.Close(t.Context(), f.open("old", "exec cat")))
	p := f.open("new", "exec cat")
	text, _ := f.watch(p, nil)
	f.awaitCalls("pane.read", 4)
	must(t, f.Send(t.Context(), p, []byte("still here")))
	testenv.Eventually(t, "Watch to go on", func() bool { return text.Load() == "still here" })
}

func TestPanesShareOneWorkspaceThatGoesWithThem(t *testing.T) {
	f := start(t)
	if _, err := f.Open(t.Context(), adapters.Spec{ID: "x", Argv: []string{filepath.Join(t.TempDir(), "missing")}}); err == nil {
		t.Fatal("a missing program was launched")
	}
	const n = 40 // past the ids of one digit
	var opens sync.WaitGroup
	for i := range n {
		opens.Go(func() {
			if _, err := f.Open(t.Context(), adapters.Spec{ID: fmt.Sprint(i), Argv: []string{"/bin/cat"}}); err != nil {
				t.Error(err)
			}
		})
	}
	opens.Wait()
	if panes, made := len(f.server.Panes()), f.calls("workspace.create"); panes != n || made > 2 {
		t.Errorf("got %d panes and %d workspaces made, want %d and at most 2", panes, made, n)
	}
	for _, p := range f.server.Panes() {
		if !strings.HasPrefix(p.ID, "w2:") { // w1 went with the missing program
			t.Errorf("%v is not in the second workspace", p)
		}
	}
	for i := range n {
		must(t, f.Close(t.Context(), adapters.Pane{ID: fmt.Sprint(i)}))
	}
	if left := f.server.Panes(); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestSendOverTheRequestLimit(t *testing.T) {
	f := start(t)
	input := []byte(strings.Repeat("日\x01", 300_001))
	p := f.open("a", fmt.Sprintf("stty raw -echo; echo ready; head -c %d | sha256sum; exec cat", len(input)))
	f.awaitText(p, "ready")
	if err := f.Send(t.Context(), p, []byte{0xff}); err == nil {
		t.Error("Send took a byte that it cannot carry")
	}
	must(t, f.Send(t.Context(), p, input))
	f.awaitText(p, fmt.Sprintf("%x", sha256.Sum256(input)))
}

func TestControlCharactersLeaveNoCells(t *testing.T) {
	f := start(t)
	p := f.open("a", `printf 'a\030b\037c\177 end\n\030'; exec cat`)
	testenv.Eventually(t, "herdr to show the last of them", func() bool {
		return strings.Contains(f.server.Screen(p.Locator), "\n\x18")
	})
	if s, err := f.Read(t.Context(), p); err != nil || s.Text() != "abc end" {
		t.Errorf("got %q, %v", s.Lines, err)
	}
}

func TestReport(t *testing.T) {
	f := start(t)
	f.server.NewWorkspace("mine") // which has the focus
	p := f.open("a", "exec cat")
	for _, c := range []struct{ state, status, word string }{
		{"starting", "unknown", "starting"}, {"idle", "done", "idle"}, {"working", "working", "working"},
		{"stalled", "blocked", "stalled"}, {"blocked", "blocked", "blocked"},
		{"stopping", "unknown", "stopping"}, {"unknown", "unknown", "unknown"},
	} {
		must(t, f.Report(t.Context(), p, "claude", c.state))
		want := testherdr.Pane{
			ID: p.Locator, Workspace: "belay agents", Tab: "dev-1", Agent: "claude", Status: c.status, State: c.word,
		}
		if got := f.server.Panes()[1]; got != want {
			t.Errorf("%s shows as %+v, want %+v", c.state, got, want)
		}
	}
	if f.Report(t.Context(), p, "claude", "asleep") == nil {
		t.Error("Report took an unknown state")
	}
}

func TestADroppedReportIsAnError(t *testing.T) {
	f := on(t, testherdr.StartStandIn)
	p := f.open("a", "exec cat")
	f.server.StandIn.DropReports(p.Locator)
	if f.Report(t.Context(), p, "claude", "working") == nil {
		t.Error("a dropped report passed for shown")
	}
}

func TestSocket(t *testing.T) {
	for _, c := range []struct {
		env  map[string]string
		want string
	}{
		{map[string]string{"HERDR_SOCKET_PATH": "/s", "HERDR_SESSION": "n", "HOME": "/h"}, "/s"},
		{map[string]string{"HERDR_SESSION": "n", "XDG_CONFIG_HOME": "/c", "HOME": "/h"}, "/c/herdr/sessions/n/herdr.sock"},
		{map[string]string{"HERDR_SESSION": "default", "HOME": "/h"}, "/h/.config/herdr/herdr.sock"},
		{map[string]string{"TMPDIR": "/t", "XDG_RUNTIME_DIR": "/r"}, "/t/herdr/herdr.sock"},
		{nil, "/tmp/herdr/herdr.sock"},
	} {
		if got := herdr.Socket(func(name string) string { return c.env[name] }); got != c.want {
			t.Errorf("%v: got %s, want %s", c.env, got, c.want)
		}
	}
}
