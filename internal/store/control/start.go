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
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	// startTimeout bounds Dial.
	startTimeout = 60 * time.Second
	// maxLog is the size past which a new supervisor empties the log.
	maxLog = 1 << 20
)

// Dial connects to the supervisor. If none answers it starts one, under a lock, with the
// command line that command returns.
func Dial(ctx context.Context, dir statedir.Dir, command func() ([]string, error)) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	conn, lock, err := dialOrLock(ctx, dir)
	if lock == nil {
		return conn, err
	}
	defer lock.Close()
	return startAndDial(ctx, dir, command)
}

// dialOrLock waits for whichever comes first: a connection to a supervisor, or the lock for starting one.
func dialOrLock(ctx context.Context, dir statedir.Dir) (net.Conn, *flock.Lock, error) {
	backoff := wait.Backoff{First: 2 * time.Millisecond, Max: 25 * time.Millisecond}
	for {
		conn, err := unixsock.Dial(ctx, dir.Socket())
		if err == nil {
			return conn, nil, nil
		}
		lock, err := flock.Try(dir.StartLock())
		if err == nil {
			return nil, lock, nil
		}
		if !errors.Is(err, flock.ErrHeld) {
			return nil, nil, fmt.Errorf("cannot start a supervisor: %w", err)
		}
		if !backoff.Sleep(ctx) {
			return nil, nil, unreachable(ctx, dir)
		}
	}
}

// startAndDial starts supervisors until one answers or one fails. The caller holds the start lock.
func startAndDial(ctx context.Context, dir statedir.Dir, command func() ([]string, error)) (net.Conn, error) {
	var exited <-chan error
	for {
		// Dial first, since another process may have started one just before it released the lock.
		conn, err := unixsock.Dial(ctx, dir.Socket())
		if err == nil {
			return conn, nil
		}
		if exited == nil {
			exited, err = start(dir, command)
			if err != nil {
				return nil, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, unreachable(ctx, dir)
		case err := <-exited:
			// Only a non-zero exit status is a failure. Otherwise it was killed, or found another one running.
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
				return nil, failureFromLog(dir)
			}
			exited = nil
		case <-time.After(time.Millisecond):
		}
	}
}

func unreachable(ctx context.Context, dir statedir.Dir) error {
	return hint.With(fmt.Errorf("cannot reach the supervisor: %w", ctx.Err()), "see %s", dir.Log())
}

// failureFromLog returns the error, and any hint, that a supervisor printed before it exited.
func failureFromLog(dir statedir.Dir) error {
	text, _ := os.ReadFile(dir.Log())
	lines := append([]string{"", ""}, scrub.LastLines(string(text), 2)...)
	cause := lines[len(lines)-1]
	advice := "see " + dir.Log()
	if printed, isHint := strings.CutPrefix(cause, "hint: "); isHint {
		advice = printed
		cause = lines[len(lines)-2]
	}
	err := fmt.Errorf("cannot start a supervisor: %s", strings.TrimPrefix(cause, "belay: "))
	return hint.With(err, "%s", advice)
}

// start starts a supervisor in a session of its own. The channel gets the result of waiting for it.
func start(dir statedir.Dir, command func() ([]string, error)) (<-chan error, error) {
	argv, err := command()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: argv[0], Args: argv, Dir: "/", Env: append(proc.DebugEnv(), "PATH=/usr/local/bin:/usr/bin:/bin"),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	logFile, err := openLog(dir)
	if err == nil { // it can run without a log
		defer logFile.Close()
		cmd.Stderr = logFile
	}
	proc.SealInherited()
	proc.WithTimerSlack(proc.OwnSlack, func() { err = cmd.Start() })
	if err != nil {
		return nil, fmt.Errorf("cannot start a supervisor: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	return exited, nil
}

func openLog(dir statedir.Dir) (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(dir.Log()); err == nil && info.Size() > maxLog {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(dir.Log(), flags, 0o600)
}
