package tmux

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/unixsock"
)

// serverConfig is in force before any client's command. With the default
// window-size, a new pane would start at the size of another pane's viewer.
const serverConfig = `set -s exit-empty off
set -s escape-time 0
set -g status off
set -g prefix None
set -g update-environment ''
set -g window-size smallest
`

// exitGrace is how long the server gets to exit before it is killed.
const exitGrace = 3 * time.Second

// lock keeps starts and shutdowns of the private server apart, across processes.
func (a *Adapter) lock(ctx context.Context) (*flock.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return flock.Wait(ctx, filepath.Join(filepath.Dir(a.socket), "tmux.lock"))
}

// startServer is run for a client that may start the private server. tmux
// itself detaches the server and replaces a stale socket.
func (a *Adapter) startServer(ctx context.Context, commands []string) (string, error) {
	if !a.private {
		return "", hint.With(fmt.Errorf("no server is running at %s", a.socket),
			"start that server, or name no socket to get a private one")
	}
	dir := filepath.Dir(a.socket)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := a.lock(ctx)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := atomicfile.Write(filepath.Join(dir, "tmux.conf"), []byte(serverConfig)); err != nil {
		return "", err
	}
	return a.output(ctx, dir, "", slices.Concat(a.flags(), []string{"-f", "tmux.conf"}, commands)...)
}

// Shutdown ends the private server, even a stuck one, and removes its socket.
func (a *Adapter) Shutdown(ctx context.Context) error {
	if !a.private {
		return nil
	}
	if err := a.stopServer(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot stop the tmux server: %w", err)
	}
	return nil
}

func (a *Adapter) stopServer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	lock, err := a.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	server, err := a.server(ctx)
	if err == nil {
		err = terminate(ctx, server)
	}
	if err != nil && !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, proc.ErrGone) {
		return err
	}
	return os.Remove(a.socket)
}

// server asks the kernel who listens on the socket.
func (a *Adapter) server(ctx context.Context) (proc.ID, error) {
	conn, err := unixsock.Dial(ctx, a.socket)
	if err != nil {
		return proc.ID{}, err
	}
	defer conn.Close()
	pid, err := unixsock.Peer(conn)
	if err != nil {
		return proc.ID{}, err
	}
	return proc.Find(pid)
}

// terminate starts with SIGTERM, which is all that kill-server does.
func terminate(ctx context.Context, server proc.ID) error {
	if err := server.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	grace, cancel := context.WithTimeout(ctx, exitGrace)
	defer cancel()
	_ = server.Wait(grace)
	return server.Kill(ctx)
}
