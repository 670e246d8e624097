package cli

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay/belay/internal/testing/testenv"
)

// TestTranscripts runs the scripts in testdata/script against the real executable.
// With -update, a failing cmp rewrites the expected text in its script.
func TestTranscripts(t *testing.T) {
	bin := t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", bin, "../../../cmd/belay")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build belay: %v\n%s", err, out)
	}
	belay := filepath.Join(bin, "belay")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"fails": fails},
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("HOME", home)
			env.Setenv("BELAY_STATE", filepath.Join(env.WorkDir, "state"))
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			env.Defer(func() { shutDown(t, belay, env) })
			return os.Mkdir(home, 0o700)
		},
	})
}

// fails is the script command `fails CODE PROGRAM ARG...`. Unlike `! exec`, it checks the exit code.
func fails(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: fails CODE PROGRAM ARG...")
	}
	err := ts.Exec(args[1], args[2:]...)
	exited, ok := errors.AsType[*exec.ExitError](err)
	if !ok || strconv.Itoa(exited.ExitCode()) != args[0] {
		ts.Fatalf("want exit code %s, got %v", args[0], err)
	}
}

// shutDown ends whatever a script started, even if the script failed, and waits until all of it is gone.
func shutDown(t *testing.T, belay string, env *testscript.Env) {
	if !anyProcessUses(env.WorkDir) {
		return
	}
	cmd := exec.Command(belay, "shutdown", "--grace", "0")
	cmd.Env = env.Vars
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("belay shutdown: %v\n%s", err, out)
	}
	testenv.Eventually(env.T().(testing.TB), "the script's processes to end", func() bool {
		return !anyProcessUses(env.WorkDir)
	})
}

// anyProcessUses reports whether a process names a path under dir in its arguments, or works in one.
func anyProcessUses(dir string) bool {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		args, _ := os.ReadFile(process + "/cmdline")
		cwd, _ := os.Readlink(process + "/cwd")
		if bytes.Contains(args, []byte(dir+"/")) || strings.HasPrefix(cwd+"/", dir+"/") {
			return true
		}
	}
	return false
}
