package plain_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/adaptertest"
	"github.com/belay/belay/adapters/plain"
	"github.com/belay/belay/internal/testing/testenv"
)

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func open(t *testing.T, a *plain.Adapter, script string) adapters.Pane {
	p, err := a.Open(t.Context(), adapters.Spec{ID: "p", Argv: []string{"/bin/sh", "-c", script}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = a.Close(context.Background(), p)
		testenv.Eventually(t, "the child to be reaped", func() bool { return syscall.Kill(p.PID, 0) != nil })
	})
	return p
}

func TestConformance(t *testing.T) {
	adaptertest.Run(t, func(*testing.T) func() adapters.Adapter {
		return func() adapters.Adapter { return plain.New(plain.Config{}) }
	})
}

func TestConformanceOnCallersInput(t *testing.T) {
	adaptertest.Run(t, func(t *testing.T) func() adapters.Adapter {
		stdin, _ := pipe(t)
		return func() adapters.Adapter { return plain.New(plain.Config{Stdin: stdin}) }
	})
}

func TestChildHasCallersFilesAndGroup(t *testing.T) {
	stdin, typed := pipe(t)
	out, stdout := pipe(t)
	errs, stderr := pipe(t)
	a := plain.New(plain.Config{Stdin: stdin, Stdout: stdout, Stderr: stderr, Env: []string{"K=v"}})
	p := open(t, a, `read x; printf %s "$x"; printf %s "$K$HOME" >&2`)
	if group, err := syscall.Getpgid(p.PID); group != syscall.Getpgrp() {
		t.Errorf("the child is in group %d (%v), want ours", group, err)
	}
	fmt.Fprintln(typed, "hi")
	_, _ = stdout.Close(), stderr.Close()
	for f, want := range map[*os.File]string{out: "hi", errs: "v"} {
		if got, err := io.ReadAll(f); string(got) != want {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
}

func TestSendGivesUpOnAFullPipe(t *testing.T) {
	a := plain.New(plain.Config{})
	p := open(t, a, "exec sleep 600")
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience/1000)
	defer cancel()
	if err := a.Send(ctx, p, make([]byte, 4<<20)); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Send returned %v", err)
	}
}
