package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/spec"
)

// ToldCommand is the argument of a belay process that runs a [Command]. It gets its real arguments from [Told].
const ToldCommand = "__told"

// The file descriptors of that process.
const (
	stdinFD = iota
	stdoutFD
	stderrFD
	argsFD
	fdCount
)

// Told returns the command line of a process that Serve started. It arrives on a pipe, so that it never
// shows in a process list.
func Told() (args []string, err error) {
	f := os.NewFile(argsFD, "the command line")
	defer f.Close()
	var words [][]byte
	err = json.NewDecoder(f).Decode(&words)
	for _, word := range words {
		args = append(args, string(word))
	}
	return args, err
}

// A commandServer runs the one Command that a link may carry.
type commandServer struct {
	// running is held while the command runs.
	running sync.Mutex
	// started is closed once stdin is set.
	started chan struct{}
	stdin   *os.File

	mu       sync.Mutex
	conn     *rpc.Conn
	cmd      *exec.Cmd
	terminal *os.File
	// earlySignal is a signal that arrived before the command started.
	earlySignal syscall.Signal
}

// newCommandServer adds the calls of a Command to h.
func newCommandServer(h rpc.Handlers) *commandServer {
	s := &commandServer{started: make(chan struct{})}
	callExecute.Handle(h, s.execute)
	callInput.Handle(h, s.input)
	notifyResize.Handle(h, s.resize)
	notifySignal.Handle(h, s.signal)
	return s
}

// listen starts to serve h on a stream. A command cannot start before it knows the connection for its output.
func (s *commandServer) listen(stream io.ReadWriteCloser, h rpc.Handlers) *rpc.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = rpc.NewConn(stream, h)
	return s.conn
}

// finish waits for a running command, and keeps a later one from starting.
func (s *commandServer) finish() { s.running.Lock() }

func (s *commandServer) execute(ctx context.Context, r commandRequest) (exitCode int, err error) {
	s.running.Lock()
	defer s.running.Unlock()
	var copying sync.WaitGroup
	if err := s.start(r, &copying); err != nil {
		return 0, fmt.Errorf("cannot start the command: %w", err)
	}
	// When the link drops, the input stays open, so that the command never takes a part of it for the whole.
	cancelHangUp := context.AfterFunc(ctx, func() { _, _ = s.signal(ctx, syscall.SIGHUP) })
	defer cancelHangUp()
	_ = s.cmd.Wait()
	copying.Wait()
	if status := s.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return signalExitCode(status.Signal()), nil
	}
	return s.cmd.ProcessState.ExitCode(), nil
}

// start starts the command, and adds the goroutines that carry its streams to copying.
func (s *commandServer) start(r commandRequest, copying *sync.WaitGroup) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if s.cmd != nil {
		return errors.New("this link has already run a command")
	}
	cmd := exec.Command(self, ToldCommand)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: r.Terminal[stdinFD]}
	cmd.Env = os.Environ()
	var sent []string
	for _, entry := range r.Env {
		cmd.Env = append(cmd.Env, string(entry))
		name, _, _ := strings.Cut(string(entry), "=")
		sent = append(sent, name)
	}
	cmd.Env = append(cmd.Env, spec.SentVariable+"="+strings.Join(sent, " "))

	var tty *os.File
	if r.Terminal != [3]bool{} {
		s.terminal, tty, err = pty.Open()
		if err != nil {
			return err
		}
		defer tty.Close()
		s.setSize(r.Size)
		copying.Go(func() { s.copyOut(s.terminal, !r.Terminal[stdoutFD]) })
	}
	// ours and theirs are the two ends of each of the command's descriptors.
	var ours, theirs [fdCount]*os.File
	for fd := range fdCount {
		switch {
		case fd != argsFD && r.Terminal[fd]:
			ours[fd], theirs[fd] = s.terminal, tty
			continue
		case fd == stdinFD || fd == argsFD:
			theirs[fd], ours[fd], err = os.Pipe()
		default:
			ours[fd], theirs[fd], err = os.Pipe()
			copying.Go(func() { s.copyOut(ours[fd], fd == stderrFD) })
		}
		if err != nil {
			return err
		}
		defer theirs[fd].Close()
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs[stdinFD], theirs[stdoutFD], theirs[stderrFD]
	cmd.ExtraFiles = theirs[argsFD:]

	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd = cmd
	s.stdin = ours[stdinFD]
	if s.earlySignal != 0 {
		_ = cmd.Process.Signal(s.earlySignal)
	}
	close(s.started)
	copying.Go(func() {
		defer ours[argsFD].Close()
		_ = json.NewEncoder(ours[argsFD]).Encode(r.Args)
	})
	return nil
}

// copyOut sends the command's output. It keeps reading after the link has gone, so that the command can exit cleanly.
func (s *commandServer) copyOut(from io.Reader, stderr bool) {
	buf := make([]byte, chunkLength)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		_ = notifyOutput.Notify(s.conn, chunk{Stderr: stderr, Data: buf[:n]})
	}
}

func (s *commandServer) input(ctx context.Context, data []byte) (rpc.None, error) {
	select {
	case <-s.started:
	case <-ctx.Done():
		return rpc.None{}, ctx.Err()
	}
	var err error
	switch {
	case len(data) > 0:
		_, err = s.stdin.Write(data)
	case s.stdin != s.terminal:
		err = s.stdin.Close()
	}
	return rpc.None{}, err
}

func (s *commandServer) resize(_ context.Context, size terminalSize) (rpc.None, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setSize(size)
	return rpc.None{}, nil
}

// setSize resizes the command's terminal, if it has one. s.mu must be held.
func (s *commandServer) setSize(size terminalSize) {
	if s.terminal != nil {
		_ = pty.Setsize(s.terminal, &pty.Winsize{Cols: uint16(size.Cols), Rows: uint16(size.Rows)})
	}
}

func (s *commandServer) signal(_ context.Context, sig syscall.Signal) (rpc.None, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cmd == nil {
		s.earlySignal = sig
		return rpc.None{}, nil
	}
	return rpc.None{}, s.cmd.Process.Signal(sig)
}
