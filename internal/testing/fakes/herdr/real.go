package herdr

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/testing/testenv"
)

// offline turns off the two checks by which herdr would use the network.
const offline = "onboarding = false\n[update]\nversion_check = false\nmanifest_check = false\n"

// realHerdr is a `herdr server` with a home of its own.
type realHerdr struct {
	t                     testing.TB
	program, home, socket string
	// server is whichever process answers now. After a handoff it is no child of the test.
	server proc.ID
}

func startReal(t testing.TB, program string) *Server {
	r := &realHerdr{t: t, program: program}
	var err error
	r.home, err = os.MkdirTemp("", "herdr") // t.TempDir may be too long for a socket
	r.must(err)
	t.Cleanup(func() {
		r.end(syscall.SIGTERM)
		r.must(os.RemoveAll(r.home))
	})
	config := filepath.Join(r.home, "herdr")
	r.must(os.Mkdir(config, 0o700))
	r.must(os.WriteFile(filepath.Join(config, "config.toml"), []byte(offline), 0o600))
	r.socket = filepath.Join(config, "herdr.sock")
	r.start()
	return &Server{Socket: r.socket, t: t, host: r}
}

func (r *realHerdr) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *realHerdr) start() {
	cmd := exec.Command(r.program, "server")
	cmd.Dir = r.home
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SHELL=/bin/sh", "HOME=" + r.home, "XDG_CONFIG_HOME=" + r.home}
	r.must(cmd.Start())
	var err error
	r.server, err = proc.Find(cmd.Process.Pid)
	go func() { _ = cmd.Wait() }()
	r.must(err)
	r.awaitServer(0)
}

// awaitServer waits for the main loop, which a ping does not, of any server but the one named.
func (r *realHerdr) awaitServer(except int) {
	testenv.Eventually(r.t, "herdr to answer", func() bool {
		_, pid, err := call(r.socket, "workspace.list", struct{}{})
		if err != nil || pid == except {
			return false
		}
		r.server, err = proc.Find(pid)
		return err == nil
	})
}

func (r *realHerdr) end(sig syscall.Signal) {
	if r.server.PID == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	_ = r.server.Signal(sig)
	if err := r.server.Wait(ctx); err != nil {
		_ = r.server.Signal(syscall.SIGKILL)
		r.t.Errorf("herdr did not end: %v", err)
	}
}

func (r *realHerdr) restart() {
	r.end(syscall.SIGTERM)
	r.start()
}

func (r *realHerdr) handoff() {
	old := r.server
	_, _, err := call(r.socket, "server.live_handoff", struct{}{})
	r.must(err)
	r.awaitServer(old.PID)
	testenv.Eventually(r.t, "the old herdr to end", func() bool { return !old.Alive() })
}

func (r *realHerdr) kill() { r.end(syscall.SIGKILL) }
