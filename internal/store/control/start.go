package control

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/store/statedir"
)

const startTimeout = 60 * time.Second

// Dial connects to the supervisor. If none answers it starts one, under a
// lock, with the argv that command returns.
func Dial(ctx context.Context, dir statedir.Dir, command func() ([]string, error)) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var lock *os.File
	var exited <-chan error
	for pause := time.Millisecond; ; {
		c, err := unixsock.Dial(ctx, dir.Socket())
		switch {
		case err == nil:
			return c, nil
		case lock == nil:
			if lock, err = flock.Try(dir.StartLock()); err == nil {
				defer lock.Close()
				continue // one may have started since the dial
			} else if !errors.Is(err, flock.ErrHeld) {
				return nil, fmt.Errorf("cannot start a supervisor: %w", err)
			}
			pause = min(2*pause, 25*time.Millisecond)
		case exited == nil:
			if exited, err = start(dir, command); err != nil {
				return nil, err
			}
			pause = time.Millisecond
		}
		select {
		case <-ctx.Done():
			return nil, hint.With(fmt.Errorf("cannot reach the supervisor: %w", ctx.Err()), "see %s", dir.Log())
		case err := <-exited:
			// Only an exit status is a failure: it may have been killed, or found another running.
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
				text, _ := os.ReadFile(dir.Log())
				last := append([]string{"", ""}, scrub.LastLines(string(text), 2)...)
				cause, advice := last[len(last)-1], "see "+dir.Log()
				if own, hinted := strings.CutPrefix(cause, "hint: "); hinted {
					cause, advice = last[len(last)-2], own
				}
				return nil, hint.With(fmt.Errorf("cannot start a supervisor: %s", strings.TrimPrefix(cause, "belay: ")), "%s", advice)
			}
			exited = nil
		case <-time.After(pause):
		}
	}
}

// maxLog is the size past which a new supervisor starts its log afresh.
const maxLog = 1 << 20

func start(dir statedir.Dir, command func() ([]string, error)) (<-chan error, error) {
	argv, err := command()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: argv[0], Args: argv, Dir: "/", Env: append(proc.DebugEnv(), "PATH=/usr/local/bin:/usr/bin:/bin"),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(dir.Log()); err == nil && info.Size() > maxLog {
		flags |= os.O_TRUNC
	}
	if log, err := os.OpenFile(dir.Log(), flags, 0o600); err == nil {
		defer log.Close()
		cmd.Stderr = log
	}
	proc.SealInherited()
	if proc.WithTimerSlack(proc.OwnSlack, func() { err = cmd.Start() }); err != nil {
		return nil, fmt.Errorf("cannot start a supervisor: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	return exited, nil
}
