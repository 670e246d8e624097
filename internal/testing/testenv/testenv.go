// Package testenv holds what tests in several packages need from the machine.
package testenv

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/wait"
)

// Patience bounds a test's wait for something that must happen. It is long
// because it measures nothing: it only keeps a failure from hanging.
const Patience = 60 * time.Second

// Under nohup, or in a script's background, every child would inherit these as
// ignored. A signal that is caught is back at its default after an exec.
func init() {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// Missing skips a test because the machine lacks something. It fails the test instead when CI=true.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// Program returns the path of an outside program, or calls Missing.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" on PATH")
	}
	return path
}

// Eventually waits until ok holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	backoff := wait.Backoff{First: time.Millisecond, Max: 50 * time.Millisecond}
	for !ok() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(backoff.Next())
	}
}
