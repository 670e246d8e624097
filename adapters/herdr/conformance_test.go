package herdr_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/adaptertest"
	"github.com/belay/belay/adapters/herdr"
	standin "github.com/belay/belay/internal/testing/fakes/herdr"
	"github.com/belay/belay/internal/testing/testenv"
)

// TestMain keeps tests that run inside herdr away from that session.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "HERDR_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func conform(t *testing.T, start func(*testing.T) (socket string)) {
	adaptertest.Run(t, func(t *testing.T) func() adapters.Adapter {
		config := herdr.Config{Socket: start(t)}
		return func() adapters.Adapter { return herdr.New(config) }
	})
}

func TestConformance(t *testing.T) {
	conform(t, func(t *testing.T) string { return standin.Start(t).Socket })
}

func TestConformanceOnRealHerdr(t *testing.T) {
	program, err := exec.LookPath("herdr")
	if err != nil {
		t.Skip("needs herdr on PATH")
	}
	conform(t, func(t *testing.T) string { return startReal(t, program) })
}

func startReal(t *testing.T, program string) (socket string) {
	home, err := os.MkdirTemp("", "herdr") // t.TempDir may be too long for a socket
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	config := filepath.Join(home, "herdr")
	must(t, os.Mkdir(config, 0o700))
	must(t, os.WriteFile(filepath.Join(config, "config.toml"),
		[]byte("[update]\nversion_check = false\nmanifest_check = false\n"), 0o600))
	socket = filepath.Join(config, "herdr.sock")

	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, "server")
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "SHELL=/bin/sh", "HOME=" + home,
		"XDG_CONFIG_HOME=" + home, "XDG_STATE_HOME=" + home, "HERDR_SOCKET_PATH=" + socket,
	}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, testenv.Patience
	t.Cleanup(func() {
		stop()
		_ = cmd.Wait()
	})
	must(t, cmd.Start())
	testenv.Eventually(t, "herdr to answer", func() bool {
		_, err := herdr.New(herdr.Config{Socket: socket}).Probe(ctx)
		return err == nil
	})
	return socket
}
