package tmux_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/tmux"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/testing/testenv"
)

// childVariable makes the test binary a user of the adapter that a test can
// signal, or run in a pane. Its arguments are the program, directory and locator.
const childVariable = "BELAY_TMUX_TEST_CHILD"

func TestMain(m *testing.M) {
	role := os.Getenv(childVariable)
	if role == "" {
		m.Run()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*testenv.Patience)
	defer cancel()
	a, p := tmux.New(tmux.Config{Program: os.Args[1], Dir: os.Args[2]}), adapters.Pane{ID: "p", Locator: os.Args[3]}
	if role == "attach" {
		fmt.Println("attach returned", a.Attach(ctx, p, adapters.Terminal{In: os.Stdin, Out: os.Stdout}))
	}
	_ = a.Watch(ctx, p, nil, func(adapters.Screen) {})
}

func childArgv(t *testing.T, role string, c tmux.Config, p adapters.Pane) []string {
	self, err := os.Executable()
	must(t, err)
	return []string{"/usr/bin/env", childVariable + "=" + role, self, c.Program, c.Dir, p.Locator}
}

func startWatcher(t *testing.T, c tmux.Config, p adapters.Pane) *os.Process {
	argv := childArgv(t, "watch", c, p)
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd.Process
}

func open(t testing.TB, a *tmux.Adapter, id, script string) adapters.Pane {
	t.Helper()
	p, err := a.Open(t.Context(), adapters.Spec{ID: id, Argv: []string{"/bin/sh", "-c", script}})
	must(t, err)
	return p
}

func awaitText(t testing.TB, a *tmux.Adapter, p adapters.Pane, text string) (s adapters.Screen) {
	t.Helper()
	testenv.Eventually(t, "the screen to show "+text, func() bool {
		var err error
		s, err = a.Read(t.Context(), p)
		must(t, err)
		return strings.Contains(s.Text(), text)
	})
	return s
}

func find(t *testing.T, pid int) proc.ID {
	id, err := proc.Find(pid)
	must(t, err)
	return id
}

func TestFiftyOpensFromCold(t *testing.T) {
	c := private(t)
	panes := make([]adapters.Pane, 50)
	var opens sync.WaitGroup
	for i := range panes {
		opens.Go(func() {
			var err error
			if panes[i], err = tmux.New(c).Open(t.Context(), adapters.Spec{ID: fmt.Sprint(i), Argv: []string{"/bin/cat"}}); err != nil {
				t.Error(err)
			}
		})
	}
	opens.Wait()
	want := strings.TrimSpace(strings.Repeat(fmt.Sprintln(panes[0].ServerPID, "120 40"), len(panes)))
	if got := control(t, c, "list-panes", "-a", "-F", "#{pid} #{pane_width} #{pane_height}"); got != want {
		t.Errorf("the panes are\n%s\nwant 50 of 120x40 on one server", got)
	}
}

func TestPrivateServerIsCleanAndStays(t *testing.T) {
	c, home := private(t), t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, ".tmux.conf"), []byte(userConfig), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("SECRET", "leaked")
	a := tmux.New(c)
	p := open(t, a, "p", `echo "[$SECRET]"; read x`)
	awaitText(t, a, p, "[]")
	if group, err := syscall.Getpgid(p.ServerPID); err != nil || group == syscall.Getpgrp() {
		t.Errorf("the server is in group %d (%v), want one of its own", group, err)
	}
	must(t, a.Send(t.Context(), p, []byte("\r")))
	testenv.Eventually(t, "the pane to vanish", func() bool { return control(t, c, "list-sessions") == "" })
	must(t, a.Close(t.Context(), adapters.Pane{ID: "p"}))
	if got := control(t, c, "show", "-sv", "escape-time", ";", "show", "-gv", "base-index"); got != "0\n0" {
		t.Errorf("escape-time and base-index are %q", got)
	}
	server := find(t, p.ServerPID)
	must(t, a.Shutdown(t.Context()))
	if _, err := os.Stat(filepath.Join(c.Dir, "tmux.sock")); server.Alive() || err == nil {
		t.Error("Shutdown left the server or its socket")
	}
}

func TestKilledServer(t *testing.T) {
	a := tmux.New(private(t))
	old := open(t, a, "old", "exec cat")
	must(t, find(t, old.ServerPID).Kill(t.Context()))
	wantGone := func() {
		t.Helper()
		if _, err := a.Read(t.Context(), old); !errors.Is(err, adapters.ErrGone) {
			t.Errorf("Read returned %v", err)
		}
		must(t, a.Close(t.Context(), old))
	}
	wantGone()
	p := open(t, a, "new", "echo new; exec cat")
	if p.Locator != old.Locator {
		t.Fatalf("the new server gave %s, so this does not test the reuse of %s", p.Locator, old.Locator)
	}
	wantGone()
	awaitText(t, a, p, "new")
	must(t, find(t, p.ServerPID).Kill(t.Context())) // for Shutdown to meet a stale socket
}

func TestStuckServer(t *testing.T) {
	t.Parallel()
	c := private(t)
	p := open(t, tmux.New(c), "p", "exec cat")
	server := find(t, p.ServerPID)
	must(t, server.Signal(syscall.SIGSTOP))

	watcher := startWatcher(t, c, p)
	var clients []proc.Process
	testenv.Eventually(t, "a client to hang", func() bool {
		clients, _ = proc.Descendants(watcher.Pid)
		if len(clients) == 0 {
			return false
		}
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", clients[0].PID))
		return strings.HasPrefix(string(name), "tmux: client")
	})
	must(t, watcher.Kill())
	testenv.Eventually(t, "the client to die with its parent", func() bool { return !clients[0].Alive() })

	must(t, tmux.New(c).Shutdown(t.Context()))
	if server.Alive() {
		t.Error("Shutdown left the server")
	}
}

func TestCopyMode(t *testing.T) {
	c := private(t)
	a := tmux.New(c)
	p := open(t, a, "p", `seq 200; read x; echo "got $x"; exec cat`)
	awaitText(t, a, p, "200")
	control(t, c, "copy-mode", "-u", "-t", p.Locator)
	must(t, a.Send(t.Context(), p, []byte("quit\r")))
	awaitText(t, a, p, "got quit")
	if control(t, c, "display", "-p", "-t", p.Locator, "#{pane_in_mode}") != "1" {
		t.Error("the viewer was thrown out of copy-mode")
	}
}

func TestUserRearrangesPanes(t *testing.T) {
	c := users(t)
	a := tmux.New(c)
	p := open(t, a, "p", "echo agent; exec cat")
	control(t, c, "rename-session", "-t", p.Locator, "renamed")
	theirs := control(t, c, "split-window", "-P", "-F", "#{pane_id}", "-t", p.Locator, "sleep", "600")
	awaitText(t, a, p, "agent")
	must(t, a.Close(t.Context(), adapters.Pane{ID: "p"}))
	if left := control(t, c, "list-panes", "-t", "=renamed:", "-F", "#{pane_id}"); left != theirs {
		t.Errorf("the session has the panes %q, want only %s", left, theirs)
	}
	control(t, c, "kill-pane", "-t", theirs)
}

func TestAttachInsideTmux(t *testing.T) {
	innerConfig, outerConfig := private(t), private(t)
	inner, outer := tmux.New(innerConfig), tmux.New(outerConfig)
	p := open(t, inner, "p", `echo inner; while read x; do stty size; done`)
	person, err := outer.Open(t.Context(), adapters.Spec{ID: "person", Argv: childArgv(t, "attach", innerConfig, p)})
	must(t, err)
	awaitText(t, outer, person, "inner")

	control(t, outerConfig, "resize-window", "-t", person.Locator, "-x", "90", "-y", "25")
	size := func() string {
		return control(t, innerConfig, "display", "-p", "-t", p.Locator, "#{pane_width}x#{pane_height}")
	}
	testenv.Eventually(t, "the pane to follow the terminal", func() bool { return size() == "90x25" })
	must(t, outer.Send(t.Context(), person, []byte{adapters.DetachKey}))
	if s := awaitText(t, outer, person, "attach returned <nil>"); strings.Contains(s.Text(), "inner") {
		t.Errorf("the pane's screen was left on the terminal: %q", s.Lines)
	}
	if got := size(); got != "120x40" {
		t.Errorf("the pane is %s afterwards", got)
	}
}

func TestRefusals(t *testing.T) {
	c := private(t)
	c.Socket = filepath.Join(c.Dir, "tmux.sock")
	_, err := tmux.New(c).Open(t.Context(), adapters.Spec{ID: "p", Argv: []string{"/bin/cat"}})
	if entries, _ := os.ReadDir(c.Dir); hint.Of(err) == "" || len(entries) > 0 {
		t.Errorf("Open on an absent user's server returned %v and left %v", err, entries)
	}

	c.Socket = ""
	a := tmux.New(c)
	p := open(t, a, "p", "echo here; exec cat")
	for _, id := range []string{"", "a.b", "a:b", "a b", "日本", "a}"} {
		if _, err := a.Open(t.Context(), adapters.Spec{ID: id, Argv: []string{"/bin/cat"}}); err == nil {
			t.Errorf("Open took the ID %q", id)
		}
		if a.Close(t.Context(), adapters.Pane{ID: id}) == nil {
			t.Errorf("Close took the ID %q", id)
		}
	}
	if _, err := a.Open(t.Context(), adapters.Spec{ID: "p", Argv: []string{"/bin/cat"}}); err == nil {
		t.Error("Open took an ID in use")
	}
	awaitText(t, a, p, "here")
}

func TestProbe(t *testing.T) {
	if info, err := tmux.New(private(t)).Probe(t.Context()); err != nil || info.Version == "" || info.Capabilities.Tier() != 2 {
		t.Errorf("got %+v, %v; want a version and tier 2", info, err)
	}
	if _, err := tmux.New(tmux.Config{Program: script(t, "echo tmux 3.1c")}).Probe(t.Context()); hint.Of(err) == "" {
		t.Errorf("Probe of tmux 3.1c returned %v, want a refusal with a hint", err)
	}
}

func script(t testing.TB, body string) string {
	// A fork by another test while the file is open would make it "busy" to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(t.TempDir(), "tmux")
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return path
}
