package tmux

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
)

// commandTimeout bounds every command, in case the server is stuck.
const commandTimeout = 30 * time.Second

// environment is all that a client gets, and so all that the private server has.
var environment = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "SHELL=/bin/sh", "LANG=C.UTF-8"}

// run gives commands to the server. It returns ErrGone if there is none.
func (a *Adapter) run(ctx context.Context, stdin string, commands ...string) (string, error) {
	if _, err := os.Stat(a.socket); errors.Is(err, fs.ErrNotExist) {
		return "", adapters.ErrGone
	}
	return a.output(ctx, filepath.Dir(a.socket), stdin, slices.Concat(a.flags(), []string{"-N"}, commands)...)
}

// flags force UTF-8 and name the socket from its own directory, where clients
// run, so that the length of its path does not matter.
func (a *Adapter) flags() []string { return []string{"-u", "-S", filepath.Base(a.socket)} }

func (a *Adapter) output(ctx context.Context, dir, stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stdout strings.Builder
	cmd := a.client(ctx, dir, args)
	cmd.Stdout = &stdout
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	err := runClient(ctx, cmd)
	return stdout.String(), err
}

func (a *Adapter) client(ctx context.Context, dir string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, a.program, args...)
	cmd.Dir = dir
	cmd.Env = slices.Clone(environment)
	cmd.SysProcAttr = clientAttr()
	// A client hands its pipes to the server, and a stuck one keeps them open.
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// noServer is how a client says that the server is not there, or is leaving.
var noServer = []string{"no server running", "server exited", "lost server", "(No such file or directory)"}

func runClient(ctx context.Context, cmd *exec.Cmd) error {
	// The parent-death signal fires when the thread that forked ends, so keep it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	err := cmd.Run()
	message, _, _ := strings.Cut(stderr.String(), "\n")
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case slices.ContainsFunc(noServer, func(s string) bool { return strings.Contains(message, s) }):
		return adapters.ErrGone
	case message != "":
		return errors.New(message)
	}
	return err
}
