package minimux_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/adaptertest"
	"github.com/belay/belay/adapters/minimux"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/term/paneproto"
	"github.com/belay/belay/internal/testing/testenv"
)

func standIn(t *testing.T, version string) string {
	testenv.Program(t, "ps")
	testenv.Program(t, "setsid")
	program := filepath.Join(t.TempDir(), "minimux")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "-ldflags", "-X main.version="+version, "../../internal/testing/fakes/minimux")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build the stand-in: %v\n%s", err, out)
	}
	return program
}

func newDaemons(t *testing.T, program string) rig {
	dir := filepath.Join(t.TempDir(), "state")
	r := rig{t, minimux.New(program, dir), dir, program}
	t.Cleanup(func() { r.must(r.Shutdown(context.Background())) })
	return r
}

func conform(t *testing.T, program string) {
	adaptertest.Run(t, func(t *testing.T) func() adapters.Adapter {
		t.Parallel()
		dir := newDaemons(t, program).dir
		return func() adapters.Adapter { return minimux.New(program, dir) }
	})
}

func TestStandInConforms(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"0.1.1", "0.2.0"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			program := standIn(t, version)
			info, err := newDaemons(t, program).Probe(t.Context())
			if err != nil || info.Substrate != "minimux" || info.Version != version || info.Capabilities.Tier() != 2 {
				t.Errorf("Probe returned %+v, %v", info, err)
			}
			conform(t, program)
		})
	}
}

func TestRealMinimuxConforms(t *testing.T) {
	program, err := exec.LookPath("minimux")
	if err != nil {
		t.Skip("needs minimux on PATH")
	}
	conform(t, program)
}

func TestUnknownVersionIsRefused(t *testing.T) {
	r := newDaemons(t, standIn(t, "9.0.0"))
	if _, err := r.Open(t.Context(), shell("a", "true")); err == nil || !strings.Contains(err.Error(), "9.0.0") {
		t.Errorf("Open returned %v", err)
	}
}

func TestDaemonTraps(t *testing.T) {
	t.Parallel()
	program := standIn(t, "0.2.0")
	for name, check := range map[string]func(rig){
		"terminal":             paneHasATerminal,
		"killed daemon":        killedDaemonLeavesNothing,
		"stubborn orphan":      closeKillsAnOrphan,
		"full files":           fullFilesArePruned,
		"lost reply":           lostReplyIsNotRetried,
		"name in use":          usedNameIsRefused,
		"alternate screen":     alternateScreenIsNotResized,
		"unanswered long send": closeFreesAStuckDaemon,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(newDaemons(t, program))
		})
	}
}

func paneHasATerminal(r rig) {
	p := r.open(shell("a", `echo "$TERM $(ls -l /proc/self/fd | grep -c ptmx)." >/dev/tty; exec sleep 600`))
	r.await(p, "xterm-256color 0.")
	process := r.find(p.PID)
	r.must(r.Send(r.Context(), p, []byte{3}))
	r.awaitEnd(process)
	if err := r.Send(r.Context(), p, []byte("x")); !errors.Is(err, adapters.ErrGone) {
		r.Errorf("after the process's end, Send returned %v", err)
	}
}

func killedDaemonLeavesNothing(r rig) {
	p := r.open(shell("a", "exec sleep 600"))
	children, err := proc.Descendants(p.ServerPID)
	r.must(err)
	r.must(r.find(p.ServerPID).Kill(r.Context()))
	for _, child := range children {
		r.awaitEnd(child.ID)
	}
	r.must(r.Close(r.Context(), p))
	for _, pattern := range []string{"*.sock", "*/*"} {
		if left, _ := filepath.Glob(filepath.Join(r.dir, pattern)); left != nil {
			r.Errorf("Close left %v", left)
		}
	}
}

func closeKillsAnOrphan(r rig) {
	p := r.open(shell("a", "trap '' HUP; sleep 600 & echo ready; wait"))
	r.await(p, "ready")
	tree, err := proc.Descendants(p.ServerPID)
	r.must(err)
	r.must(r.find(p.ServerPID).Kill(r.Context()))
	r.must(r.Close(r.Context(), adapters.Pane{ID: p.ID}))
	for _, process := range tree {
		r.awaitEnd(process.ID)
	}
}

func (r rig) sessionFile(name string) string { return filepath.Join(r.dir, "sessions", "a", name) }

func fullFilesArePruned(r rig) {
	spec := shell("a", "exec cat")
	spec.Record = filepath.Join(r.TempDir(), "a.cast")
	p := r.open(spec)
	r.must(r.Send(r.Context(), p, []byte("first")))
	for _, name := range []string{"visible.txt", "panes/pane-1/visible.txt", "journal.ndjson", "tap-events.ndjson"} {
		r.must(os.Truncate(r.sessionFile(name), 5<<20))
	}
	r.must(r.Send(r.Context(), p, []byte("second")))
	if cast, _ := os.ReadFile(spec.Record); !bytes.Contains(cast, []byte("second")) {
		r.Errorf("the recording is %q", cast)
	}
}

func lostReplyIsNotRetried(r rig) {
	p := r.open(shell("a", "exec cat"))
	r.must(os.Mkdir(r.sessionFile("visible.txt"), 0o700)) // fails the daemon after it has typed
	if err := r.Send(r.Context(), p, []byte("once")); !errors.Is(err, paneproto.ErrNoReply) {
		r.Errorf("Send returned %v", err)
	}
	if got := r.text(p); got != "once" {
		r.Errorf("the screen is %q", got)
	}
}

func usedNameIsRefused(r rig) {
	p := r.open(shell("a", "echo first; exec cat"))
	if _, err := r.Open(r.Context(), shell("a", "echo second")); err == nil {
		r.Error("the second Open succeeded")
	}
	r.await(p, "first")
}

func alternateScreenIsNotResized(r rig) {
	p := r.open(shell("a", `printf '\033[?1049hfull'; read go; printf '\033[?1049l'; stty size; exec cat`))
	r.await(p, "full")
	v := r.view(p)
	v.sees("full")
	v.press("\r")
	r.await(p, "40 120")
}

func closeFreesAStuckDaemon(r rig) {
	p := r.open(shell("a", "while :; do printf .; sleep 0.01; done"))
	r.await(p, ".")
	daemon := r.find(p.ServerPID)
	socket, err := os.ReadFile(r.sessionFile("control.path"))
	r.must(err)
	c, err := unixsock.Dial(r.Context(), string(socket))
	r.must(err)
	defer c.Close()
	_, err = c.Write([]byte(`{"method":"pane.send","params":{"session":"a","pane_id":"pane-1","command":"x"}}` + "\n"))
	r.must(err)
	r.must(r.Close(r.Context(), p))
	if daemon.Alive() {
		r.Error("the daemon outlived Close")
	}
}
