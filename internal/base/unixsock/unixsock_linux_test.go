package unixsock

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/testing/testenv"
)

// serve greets each connection that the listener lets through.
func serve(t *testing.T, path string) {
	l, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			_, _ = io.WriteString(c, "hello")
			_ = c.Close()
		}
	}()
}

func greeting(t *testing.T, c net.Conn, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	text, _ := io.ReadAll(c)
	return string(text)
}

func TestALongPathAndAStaleFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("d", 250), "s")
	if os.Mkdir(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o600) != nil {
		t.Fatal("cannot make the stale file")
	}
	serve(t, path)
	if c, err := Dial(t.Context(), path); greeting(t, c, err) != "hello" {
		t.Error("no greeting")
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v: %v", info, err)
	}
}

func TestAnotherUserIsDropped(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root")
	}
	path := filepath.Join(t.TempDir(), "s")
	serve(t, path)
	var c net.Conn
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		// This thread alone becomes another user, who can still open root's files.
		runtime.LockOSThread()
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, ^uintptr(0), 54321, ^uintptr(0))
		_ = unix.Setfsuid(0)
		c, err = net.Dial("unix", path)
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, ^uintptr(0), 0, ^uintptr(0))
		if os.Geteuid() == 0 {
			runtime.UnlockOSThread()
		}
	}()
	<-done
	if got := greeting(t, c, err); got != "" {
		t.Errorf("another user was told %q", got)
	}
}
