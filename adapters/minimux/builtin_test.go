package minimux_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/adaptertest"
	"github.com/belay/belay/adapters/minimux"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/term/panehost"
	"github.com/belay/belay/internal/testing/testenv"
)

// TestMain lets the test binary be the host, and a viewer that can be killed.
func TestMain(m *testing.M) {
	var err error
	switch ctx := context.Background(); {
	case len(os.Args) == 3 && os.Args[1] == "__mux":
		err = panehost.Serve(ctx, os.Args[2])
	case len(os.Args) == 5 && os.Args[1] == "__attach":
		a := builtinIn(os.Args[2])
		if program := os.Args[4]; program != "" {
			a = minimux.New(program, os.Args[2])
		}
		err = a.Attach(ctx, adapters.Pane{ID: os.Args[3]}, adapters.Terminal{In: os.Stdin, Out: os.Stdout})
	default:
		_ = flag.Set("test.parallel", "16") // the stand-in mostly sleeps, as the real daemon does
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // os.Exit would linger for a second under the race detector
}

func builtinIn(dir string) *minimux.Adapter {
	self, _ := os.Executable()
	return minimux.NewBuiltin(dir, []string{self, "__mux", dir})
}

// rig is an adapter with a state of its own.
type rig struct {
	testing.TB
	*minimux.Adapter
	dir, program string
}

func newBuiltin(t testing.TB) rig {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	r := rig{t, builtinIn(dir), dir, ""}
	t.Cleanup(func() {
		r.must(r.Shutdown(context.Background()))
		if log, _ := os.ReadFile(filepath.Join(dir, "mux.log")); len(log) > 0 {
			t.Errorf("the host logged: %s", log)
		}
	})
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func shell(id, script string) adapters.Spec {
	return adapters.Spec{ID: id, Argv: []string{"/bin/sh", "-c", script}}
}

func (r rig) open(spec adapters.Spec) adapters.Pane {
	r.Helper()
	p, err := r.Open(r.Context(), spec)
	r.must(err)
	return p
}

func (r rig) text(p adapters.Pane) string {
	r.Helper()
	s, err := r.Read(r.Context(), p)
	r.must(err)
	return s.Text()
}

func (r rig) await(p adapters.Pane, text string) {
	r.Helper()
	testenv.Eventually(r, "the screen to show "+text, func() bool { return strings.Contains(r.text(p), text) })
}

// lastScreen watches the pane to its end.
func (r rig) lastScreen(p adapters.Pane) (text string) {
	r.Helper()
	if err := r.Watch(r.Context(), p, nil, func(s adapters.Screen) { text = s.Text() }); !errors.Is(err, adapters.ErrGone) {
		r.Fatalf("Watch returned %v", err)
	}
	return text
}

func (r rig) find(pid int) proc.ID {
	r.Helper()
	id, err := proc.Find(pid)
	r.must(err)
	return id
}

func (r rig) awaitEnd(id proc.ID) {
	r.Helper()
	testenv.Eventually(r, "the process to end", func() bool { return !id.Alive() })
}

func TestBuiltinConforms(t *testing.T) {
	adaptertest.Run(t, func(t *testing.T) func() adapters.Adapter {
		dir := newBuiltin(t).dir
		return func() adapters.Adapter { return builtinIn(dir) }
	})
}

func TestProbeStartsNoHost(t *testing.T) {
	r := newBuiltin(t)
	info, err := r.Probe(t.Context())
	if err != nil || info.Substrate != "builtin" || info.Capabilities.Tier() != 4 {
		t.Errorf("Probe returned %+v, %v", info, err)
	}
	if _, err := os.Stat(r.dir); err == nil {
		t.Error("Probe made the host's directory")
	}
}

func TestColdStartGivesOneHost(t *testing.T) {
	r := newBuiltin(t)
	panes := make([]adapters.Pane, 50)
	var opening sync.WaitGroup
	for i := range panes {
		opening.Go(func() {
			var err error
			if panes[i], err = builtinIn(r.dir).Open(t.Context(), shell(fmt.Sprint("p", i), "exec cat")); err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	for _, p := range panes {
		if p.ServerPID == 0 || p.ServerPID != panes[0].ServerPID {
			t.Fatalf("hosts %d and %d", p.ServerPID, panes[0].ServerPID)
		}
	}
}

func TestPaneInheritsNothing(t *testing.T) {
	t.Setenv("SECRET", "leak")
	r := newBuiltin(t)
	r.open(shell("other", "exec cat"))
	got := r.lastScreen(r.open(shell("a", `echo "$TERM,$SECRET,$PWD" >/dev/tty; ls -l /proc/self/fd | grep -c -e ptmx -e socket -e lock`)))
	if want := "xterm-256color,,/\n0"; got != want {
		t.Errorf("the screen is %q, want %q", got, want)
	}
}

func TestScreenAndRecordingSurviveTheHost(t *testing.T) {
	r := newBuiltin(t)
	spec := shell("a", "seq 100; echo last words; exec sleep 600")
	spec.Record = filepath.Join(t.TempDir(), "cast", "a.cast")
	p := r.open(spec)
	r.await(p, "last words")
	before, process := r.text(p), r.find(p.PID)
	r.must(r.find(p.ServerPID).Kill(t.Context()))
	r.awaitEnd(process)

	r.Adapter = minimux.NewBuiltin(r.dir, nil) // which cannot start a host
	if read, watched := r.text(p), r.lastScreen(p); read != before || watched != before {
		t.Errorf("Read gives %q and Watch %q, want %q", read, watched, before)
	}
	if cast, _ := os.ReadFile(spec.Record); !bytes.Contains(cast, []byte("last words")) {
		t.Errorf("the recording is %q", cast)
	}
	r.Adapter = builtinIn(r.dir)
	r.open(shell("b", "exec cat"))
	if got := r.text(p); got != before {
		t.Errorf("beside a new host Read gives %q", got)
	}
	r.must(r.Close(t.Context(), p))
	if _, err := r.Read(t.Context(), p); !errors.Is(err, adapters.ErrGone) {
		t.Errorf("after Close, Read returned %v", err)
	}
}

func TestCloseKillsWhatIgnoresTheHangUp(t *testing.T) {
	r := newBuiltin(t)
	p := r.open(shell("a", "trap '' HUP; echo ready; exec sleep 600"))
	r.await(p, "ready")
	process := r.find(p.PID)
	r.must(r.Close(t.Context(), p))
	if process.Alive() {
		t.Error("the process outlived Close")
	}
}

func TestSendIsExactBeyondTheQueue(t *testing.T) {
	r := newBuiltin(t)
	input := make([]byte, 5<<20)
	for i := range input {
		input[i] = byte(i % 257)
	}
	file := filepath.Join(t.TempDir(), "input")
	p := r.open(shell("a", fmt.Sprintf("stty raw -echo; echo ready; head -c %d >%s", len(input), file)))
	r.await(p, "ready")
	r.must(r.Send(t.Context(), p, input))
	r.lastScreen(p)
	if got, _ := os.ReadFile(file); !bytes.Equal(got, input) {
		t.Errorf("the %d bytes that arrived differ", len(got))
	}
}

func TestOpenRefuses(t *testing.T) {
	r := newBuiltin(t)
	r.open(shell("used", "exec cat"))
	for want, spec := range map[string]adapters.Spec{
		"SessionExists": shell("used", "true"),
		"an ID is":      shell("../a", "true"),
		"absolute path": {ID: "a", Argv: []string{"sh"}},
		"no such file":  {ID: "a", Argv: []string{"/missing"}},
	} {
		if _, err := r.Open(t.Context(), spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%v) returned %v, want %q", spec, err, want)
		}
	}
	broken := minimux.NewBuiltin(t.TempDir(), []string{"/bin/sh", "-c", "echo out of luck >&2; exit 1"})
	if _, err := broken.Open(t.Context(), shell("a", "true")); err == nil || !strings.Contains(err.Error(), "out of luck") {
		t.Errorf("with a host that fails, Open returned %v", err)
	}
}

func BenchmarkRead(b *testing.B) {
	r := newBuiltin(b)
	p := r.open(shell("a", "seq -f %0100g 50; echo ready; exec cat"))
	r.await(p, "ready")
	for b.Loop() {
		r.text(p)
	}
}

// BenchmarkFlood shows 100 MB in a pane that is watched and recorded.
func BenchmarkFlood(b *testing.B) {
	r := newBuiltin(b)
	file := filepath.Join(b.TempDir(), "lines")
	r.must(os.WriteFile(file, bytes.Repeat([]byte(strings.Repeat("some text ", 8)[:79]+"\n"), 1_250_000), 0o600))
	b.SetBytes(100e6)
	for b.Loop() {
		p := r.open(adapters.Spec{ID: "a", Argv: []string{"/bin/cat", file}, Record: file + ".cast"})
		r.lastScreen(p)
		r.must(r.Close(b.Context(), p))
	}
}

// BenchmarkPanes reports what 500 panes with full screens cost the host.
func BenchmarkPanes(b *testing.B) {
	for b.Loop() {
		r := newBuiltin(b)
		var p adapters.Pane
		for i := range 500 {
			p = r.open(shell(fmt.Sprint("p", i), "seq -f %0100g 1000; echo ready; exec cat"))
			r.await(p, "ready")
		}
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.ServerPID))
		r.must(err)
		for field, unit := range map[string]string{"VmRSS:": "kB-RSS", "Threads:": "threads"} {
			var n float64
			_, rest, _ := strings.Cut(string(status), field)
			_, _ = fmt.Sscan(rest, &n)
			b.ReportMetric(n, unit)
		}
		r.must(r.Shutdown(b.Context()))
	}
}
