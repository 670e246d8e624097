package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/testing/fakes/herdr"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/supervisor"
)

// ordinaryUID is the user that root's tests become. It needs no account.
const ordinaryUID = 54321

// world is one operator's machine: a home, a project and a state directory,
// all under root. When its test ends, nothing of it may be left running.
type world struct {
	testing.TB
	root, home, dir string
	state           statedir.Dir
	env             []string
	mockLog         string
	// herdr is the last one that on started.
	herdr *herdr.Server
	// user is nil for whoever runs the tests.
	user *syscall.Credential
}

func newWorld(t testing.TB) *world {
	t.Helper()
	root, err := os.MkdirTemp("", "belay-e2e-")
	w := &world{TB: t}
	w.must(err)
	w.root, err = filepath.EvalSymlinks(root)
	w.must(err)
	w.home, w.dir, w.state = w.mkdir("home"), w.mkdir("project"), statedir.Dir(w.path("state"))
	// No locale and no TERM: belay must not depend on either.
	w.env = []string{
		"PATH=" + binaries + ":" + os.Getenv("PATH"), "HOME=" + w.home, "TMPDIR=" + w.root,
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}
	t.Cleanup(w.close)
	return w
}

// asEachUser runs a test as root and as an ordinary user, as far as this user can.
func asEachUser(t *testing.T, test func(t *testing.T, newWorld func(*testing.T) *world)) {
	t.Run("root", func(t *testing.T) {
		if t.Parallel(); os.Geteuid() != 0 {
			testenv.Missing(t, "root")
		}
		test(t, func(t *testing.T) *world { return newWorld(t) })
	})
	t.Run("user", func(t *testing.T) {
		t.Parallel()
		test(t, func(t *testing.T) *world {
			w := newWorld(t)
			if os.Geteuid() == 0 {
				w.user = &syscall.Credential{Uid: ordinaryUID, Gid: ordinaryUID}
				w.env[0] = "PATH=" + binaries + ":/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin"
				w.own(w.root)
			}
			return w
		})
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.root, name) }

// own gives a tree to the world's user.
func (w *world) own(tree string) {
	if w.user != nil {
		uid, gid := int(w.user.Uid), int(w.user.Gid)
		w.must(filepath.WalkDir(tree, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, uid, gid) }))
	}
}

func (w *world) mkdir(name string) string {
	path := w.path(name)
	if _, err := os.Stat(path); err != nil {
		w.mkdir(filepath.Dir(name))
		w.must(os.Mkdir(path, 0o755))
		w.own(path)
	}
	return path
}

func (w *world) write(name, text string) string {
	w.mkdir(filepath.Dir(name))
	w.must(os.WriteFile(w.path(name), []byte(text), 0o755))
	w.own(w.path(name))
	return w.path(name)
}

// file returns a file of the project, or "" if there is none.
func (w *world) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.dir, name))
	return string(text)
}

func (w *world) has(name string) bool {
	_, err := os.Lstat(filepath.Join(w.dir, name))
	return err == nil
}

// program is a command in the world's directory, with its environment and user.
// It is killed if it hangs. The limit allows for one that builds with a cold cache on a busy machine.
func (w *world) program(path string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 8*testenv.Patience)
	w.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env = w.dir, append([]string{"BELAY_STATE=" + string(w.state)}, w.env...)
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Credential: w.user, Setsid: true}, testenv.Patience
	return cmd
}

func (w *world) command(args ...string) *exec.Cmd { return w.program(binary("belay"), args...) }

type result struct {
	stdout, stderr string
	code           int
}

// start starts a command, and returns what waits for it.
func (w *world) start(cmd *exec.Cmd) (wait func() result) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		w.Error(err)
	}
	return func() result {
		if err := cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
			w.Errorf("%v: %v", cmd.Args, err)
		}
		return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

func (w *world) try(args ...string) result { return w.start(w.command(args...))() }

// belay runs a command that must succeed, and returns its output.
func (w *world) belay(args ...string) string {
	w.Helper()
	r := w.try(args...)
	if r.code != 0 {
		w.Fatalf("belay %.300q: exit %d\n%s%s", args, r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

// sh runs a script that must succeed.
func (w *world) sh(script string) string {
	w.Helper()
	r := w.start(w.program("/bin/sh", "-ec", script))()
	if r.code != 0 {
		w.Fatalf("%s: exit %d\n%s%s", script, r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

// fails checks that a result has this exit code, and says each of these things.
func (w *world) fails(r result, code int, says ...string) {
	w.Helper()
	if r.code != code {
		w.Errorf("exit %d, want %d\n%s%s", r.code, code, r.stdout, r.stderr)
	}
	w.contains(r.stderr, says...)
}

func (w *world) contains(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func decode[T any](w *world, text string) (v T) {
	w.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		w.Fatalf("%v in:\n%s", err, text)
	}
	return v
}

func (w *world) overview() supervisor.Overview {
	w.Helper()
	return decode[supervisor.Overview](w, w.belay("status", "--json"))
}

func (w *world) status(name string) supervisor.Status {
	w.Helper()
	return decode[supervisor.Overview](w, w.belay("status", name, "--json")).Agents[0]
}

func (w *world) waitFor(name, states string) supervisor.Status {
	w.Helper()
	return decode[supervisor.Status](w, w.belay("wait", name, "--until", states, "--timeout", testenv.Patience.String(), "--json"))
}

func (w *world) waitText(name, pattern string) {
	w.Helper()
	w.belay("wait", name, "--match", pattern, "--timeout", testenv.Patience.String())
}

func (w *world) eventually(what string, ok func() bool) {
	w.Helper()
	testenv.Eventually(w.TB, what, ok)
}

func (w *world) close() {
	if len(w.processes()) > 0 {
		if r := w.try("shutdown", "--grace", "0"); r.code != 0 {
			w.Errorf("shutdown: exit %d: %s", r.code, r.stderr)
		}
	}
	w.checkNothingRuns()
	_ = filepath.WalkDir(string(w.state), func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".log") && !strings.Contains(path, "/home/") {
			text, _ := os.ReadFile(path)
			if bytes.Contains(text, []byte("DATA RACE")) || bytes.Contains(text, []byte("panic:")) {
				w.Errorf("%s:\n%s", path, text)
			} else if w.Failed() && len(text) > 0 {
				w.Logf("%s:\n%s", path, text)
			}
		}
		return nil
	})
	w.must(statedir.RemoveAll(w.root))
}
