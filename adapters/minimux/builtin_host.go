package minimux

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/term/paneproto"
)

// logLimit is the size over which a new host starts its log afresh.
const logLimit = 1 << 20

func (b *builtin) ping(ctx context.Context) error {
	_, err := paneproto.Call[struct{}](ctx, b.dir.Socket(), "host.info", paneproto.Params{})
	return err
}

// ensureHost returns once a host answers, starting one if need be.
func (b *builtin) ensureHost(ctx context.Context) error {
	if err := b.ping(ctx); !lost(err) {
		return err
	}
	if err := os.MkdirAll(string(b.dir), 0o700); err != nil {
		return err
	}
	turn, err := flock.Wait(ctx, filepath.Join(string(b.dir), "start.lock"))
	if err != nil {
		return err
	}
	defer turn.Close()

	var exited <-chan error
	backoff := wait.Backoff{First: time.Millisecond, Max: 50 * time.Millisecond, Factor: 1.5}
	for {
		gap := backoff.Next()
		if err := b.ping(ctx); !lost(err) {
			return err
		}
		if exited == nil {
			exited, err = b.startHost()
			if err != nil {
				return fmt.Errorf("cannot start the pane host: %w", err)
			}
		}
		select {
		case err := <-exited:
			if err != nil {
				err = fmt.Errorf("the pane host failed (%w): %s", err, lastLine(b.dir.Log()))
				return hint.With(err, "see %s", b.dir.Log())
			}
			exited = nil // the host before it still held the lock
			time.Sleep(gap)
		case <-time.After(gap):
		case <-ctx.Done():
			return fmt.Errorf("the pane host does not answer: %w", ctx.Err())
		}
	}
}

// startHost detaches the host from this process, but reaps it while this one lives.
func (b *builtin) startHost() (exited <-chan error, err error) {
	if len(b.serve) == 0 {
		return nil, errors.New("no command is given")
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(b.dir.Log()); err == nil && info.Size() > logLimit {
		flags |= os.O_TRUNC
	}
	log, err := os.OpenFile(b.dir.Log(), flags, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(b.serve[0], b.serve[1:]...)
	cmd.Dir = "/"
	cmd.Env = cleanEnv()
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	result := make(chan error, 1)
	go func() { result <- cmd.Wait() }()
	return result, nil
}

func lastLine(path string) []byte {
	text, _ := os.ReadFile(path)
	text = bytes.TrimSpace(text)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}

func (b *builtin) Shutdown(ctx context.Context) error {
	host, err := listener(ctx, b.dir.Socket())
	if err != nil {
		return err
	}
	return stopServer(ctx, host, b.dir.Socket(), "host.shutdown", paneproto.Params{})
}
