package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// askTimeout bounds one question to a tool, which normally takes a fraction of a second.
const askTimeout = 20 * time.Second

// An asker adds the sites that only the tool itself knows. It reports whether the tool is installed.
type asker func(*finding, context.Context) bool

var askers = map[string]asker{
	"go": (*finding).askGo, "npm": (*finding).askNpm, "pnpm": (*finding).askPnpm, "yarn": (*finding).askYarn,
	"pip": (*finding).askPip, "uv": (*finding).askUV, "cargo": (*finding).askCargo,
	"maven": (*finding).askMaven, "gradle": (*finding).askGradle,
}

// program returns the first of these programs on PATH that no agent could have written, or "".
func (m *machine) program(names ...string) string {
	for _, name := range names {
		if path, err := m.Ledger.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// command runs a tool outside any project, with no terminal, and with its caches and logs in the scratch folder.
func (m *machine) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(),
		"PATH="+m.Ledger.SafePath(), "TMPDIR="+m.scratch, "NO_COLOR=1", "COLUMNS=1000",
		"npm_config_cache="+filepath.Join(m.scratch, "npm"), "npm_config_logs_max=0", "npm_config_update_notifier=false",
		"COREPACK_ENABLE_NETWORK=0", "RUSTUP_AUTO_INSTALL=0", "PYTHONDONTWRITEBYTECODE=1",
	)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}

// A question is a command, and the variables that it needs.
type question struct {
	program   string
	args, env []string
}

// answer returns what a tool prints. If it fails, that is noted without its output, which may hold a secret.
func (f *finding) answer(ctx context.Context, q question) (string, bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cmd := f.command(ctx, q.program, q.args...)
	cmd.Env = append(cmd.Env, q.env...)
	out, err := cmd.Output()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer in %s", askTimeout)
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		f.note(fmt.Sprintf("cannot ask %s (%v), so some of its hosts may be missing", f.Short(q.program), err))
		return "", false
	}
	return string(out), true
}
