package minimux

import (
	"context"
	"errors"
	"os"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/term/paneproto"
)

// cleanEnv returns the named variables, and those that instrumented builds need.
func cleanEnv(names ...string) []string {
	env := []string{} // nil would inherit everything
	for _, name := range append(names, "GORACE", "GOCOVERDIR") {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// listener returns the process that serves a socket, or the zero ID. It works
// on one that is stuck.
func listener(ctx context.Context, socket string) (proc.ID, error) {
	pid, err := paneproto.ServerPID(ctx, socket)
	if errors.Is(err, paneproto.ErrNoServer) {
		return proc.ID{}, nil
	} else if err != nil {
		return proc.ID{}, err
	}
	id, err := proc.Find(pid)
	if errors.Is(err, proc.ErrGone) {
		return proc.ID{}, nil
	}
	return id, err
}

// stopServer asks the server on a socket to end, and kills one that does not.
func stopServer(ctx context.Context, server proc.ID, socket, method string, p paneproto.Params) error {
	if !server.Alive() {
		return nil
	}
	grace, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	_, _ = paneproto.Call[struct{}](grace, socket, method, p)
	if server.Wait(grace) == nil {
		return nil
	}
	return server.Kill(ctx)
}
