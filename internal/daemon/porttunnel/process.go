package porttunnel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/daemon/enter"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/statedir"
)

// Command is the argument that makes belay's executable run Serve.
const Command = "__port"

// order is what Open tells the tunnel's process.
type order struct {
	State   statedir.Dir
	Host    string
	Target  api.Target
	Request api.PortRequest
}

// Open returns once this machine listens for a port of an agent on a host. The calling executable must be belay.
func Open(ctx context.Context, host string, t api.Target, request api.PortRequest) (api.Publication, error) {
	state, err := statedir.Default()
	if err == nil {
		err = state.Make()
	}
	if err != nil {
		return api.Publication{}, err
	}
	request.Avoid = enter.PortsOpenToAgents(state)
	reply, err := start(ctx, order{State: state, Host: host, Target: t, Request: request})
	if err != nil {
		return api.Publication{}, fmt.Errorf("cannot start the tunnel to %s: %w", host, err)
	}
	if reply.Error != "" {
		return api.Publication{}, hint.With(errors.New(reply.Error), "%s", reply.Hint)
	}
	return reply.Publication, nil
}

func start(ctx context.Context, o order) (reply api.AccessReply, err error) {
	executable, err := os.Executable()
	if err != nil {
		return reply, err
	}
	input, _ := json.Marshal(o)
	cmd := exec.Command(executable, Command)
	cmd.Dir = string(o.State)
	cmd.Stdin = bytes.NewReader(input)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, err := cmd.StdoutPipe()
	proc.SealInherited()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return reply, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	err = json.NewDecoder(out).Decode(&reply)
	go func() { _ = cmd.Wait() }()
	return reply, err
}

// Serve is the process that Open starts. It answers once on out, and returns when the tunnel has ended.
// If another process already has the tunnel, it returns at once.
func Serve(ctx context.Context, in io.Reader, out io.WriteCloser) error {
	var o order
	if err := json.NewDecoder(in).Decode(&o); err != nil {
		return err
	}
	// No terminal is left at which a login could ask for a password.
	t := &tunnel{transport: remote.For(o.Host, true)}
	defer t.close()
	var reply api.AccessReply
	var err error
	reply.Publication, err = t.open(ctx, o)
	if err != nil {
		reply = api.AccessReply{Error: err.Error(), Hint: hint.Of(err)}
		t.close()
	}
	err = errors.Join(err, json.NewEncoder(out).Encode(reply), out.Close())
	if err == nil && t.listener != nil {
		t.serve(ctx)
	}
	return err
}
