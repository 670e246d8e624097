package release

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds a wait for something that must happen. It measures nothing.
const patience = 2 * time.Minute

// A machine is one operator's home, project and state directory, with one belay installed.
type machine struct {
	t                         *testing.T
	root, project, state, bin string
	env                       []string
}

func newMachine(t *testing.T, belay string) *machine {
	t.Helper()
	root, err := os.MkdirTemp("", "belay-pin-") // short, for the sockets in it
	must(t, err)
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	m := &machine{t: t, root: root, project: root + "/home/shop", state: root + "/state", bin: root + "/bin"}
	m.env = []string{"PATH=" + m.bin + ":/usr/local/bin:/usr/bin:/bin", "HOME=" + root + "/home", "TMPDIR=" + root,
		"BELAY_STATE=" + m.state}
	t.Cleanup(m.close)
	must(t, os.MkdirAll(m.project, 0o755))
	m.install(readFile(t, belay))
	return m
}

// install replaces belay with an executable of this content.
func (m *machine) install(executable string) {
	writeFile(m.t, m.bin+"/next", executable)
	must(m.t, os.Rename(m.bin+"/next", m.bin+"/belay"))
}

// write makes a file, by its path from the project.
func (m *machine) write(name, text string) { writeFile(m.t, filepath.Join(m.project, name), text) }

type result struct {
	stdout, stderr string
	code           int
}

func (m *machine) run(input, program string, args ...string) result {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = m.project, m.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, patience
	err := cmd.Run()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		m.t.Fatalf("%q: %v", cmd.Args, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// succeed runs a program that must exit with 0, and returns its output.
func (m *machine) succeed(program string, args ...string) string {
	m.t.Helper()
	r := m.run("", program, args...)
	if r.code != 0 {
		m.t.Fatalf("%s %q: exit %d\n%s%s", filepath.Base(program), args, r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

func (m *machine) try(args ...string) result {
	m.t.Helper()
	return m.run("", m.bin+"/belay", args...)
}

func (m *machine) belay(args ...string) string {
	m.t.Helper()
	return m.succeed(m.bin+"/belay", args...)
}

func (m *machine) sh(script string) {
	m.t.Helper()
	m.succeed("/bin/sh", "-ec", script)
}

func (m *machine) waitIdle(name string) {
	m.t.Helper()
	m.belay("wait", name, "--until", "idle", "--timeout", patience.String())
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// runs reports whether a process runs an executable with the content of this one.
func runs(t *testing.T, pid int, executable string) bool {
	t.Helper()
	return readFile(t, fmt.Sprintf("/proc/%d/exe", pid)) == readFile(t, executable)
}

// processes returns the command line of each process that works in the machine's folder or names it.
func (m *machine) processes() map[int]string {
	found := map[int]string{}
	entries, err := os.ReadDir("/proc")
	must(m.t, err)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		command, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		dir, _ := os.Readlink("/proc/" + entry.Name() + "/cwd")
		if strings.Contains(string(command)+dir+"/", m.root+"/") {
			found[pid] = strings.ReplaceAll(string(command), "\x00", " ")
		}
	}
	return found
}

func (m *machine) close() {
	if len(m.processes()) > 0 {
		if r := m.try("shutdown", "--grace", "0"); r.code != 0 {
			m.t.Errorf("shutdown: exit %d: %s", r.code, r.stderr)
		}
	}
	for deadline := time.Now().Add(patience); len(m.processes()) > 0 && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	for pid, command := range m.processes() {
		m.t.Errorf("left running: %s", command)
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if log, _ := os.ReadFile(m.state + "/supervisor.log"); m.t.Failed() && len(log) > 0 {
		m.t.Logf("supervisor.log:\n%s", log)
	}
	must(m.t, os.RemoveAll(m.root))
}
