package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
)

// binaries holds belay, fakeagent, probe and the stand-in minimux, where any user can run them.
var binaries string

// binariesVariable hands them to a test that runs again in a namespace.
const binariesVariable = "BELAY_TEST_BINARIES"

func TestMain(m *testing.M) {
	if binaries = os.Getenv(binariesVariable); binaries != "" {
		os.Exit(m.Run())
	}
	// These tests mostly wait, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0))))
	flag.Parse()
	// go test allows ten minutes, which a busy machine can exceed with nothing wrong.
	if timeout := flag.Lookup("test.timeout"); timeout.Value.String() == "10m0s" {
		_ = timeout.Value.Set("20m")
	}
	code := 1
	if err := build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(binaries)
	os.Exit(code)
}

// build gives belay the race detector if the tests have it.
func build() (err error) {
	if binaries, err = os.MkdirTemp("", "belay-bin-"); err != nil {
		return err
	}
	if err := os.Chmod(binaries, 0o755); err != nil {
		return err
	}
	// Each test's state directory gets a copy of belay, which is a third smaller without symbols, as in the packages.
	belay := []string{"-ldflags=-s -w", "../../../cmd/belay"}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		belay = slices.Insert(belay, 0, "-race")
	}
	for _, args := range [][]string{belay, {"../fakeagent", "../probe", "../fakes/minimux"}} {
		if out, err := exec.Command("go", append([]string{"build", "-o", binaries + "/"}, args...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build %v: %w\n%s", args, err, out)
		}
	}
	return nil
}

func binary(name string) string { return filepath.Join(binaries, name) }
