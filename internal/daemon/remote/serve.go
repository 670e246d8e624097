package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/creack/pty"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/store/control"
)

// The arguments that make belay's executable the far end of a link, and a command that came over one.
const (
	ServeCommand = "__remote"
	ToldCommand  = "__told"
)

// Serve is the far end of a link, on the standard streams. It serves h, and a
// command, and returns when the link has ended and that command has too.
func Serve(h rpc.Handlers, connected func(*rpc.Conn)) error {
	_ = os.Unsetenv(Variable) // a host's own default must not send the command on
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if _, err := fmt.Printf("%s %d %s\n", belayMark, protocol, control.Build()); err != nil {
		return err
	}
	p := &process{started: make(chan struct{})}
	execute.Handle(h, p.execute)
	input.Handle(h, p.input)
	resize.Handle(h, p.resize)
	passSignal.Handle(h, p.signal)
	p.mu.Lock()
	p.conn = rpc.NewConn(stdio{}, h)
	p.mu.Unlock()
	connected(p.conn)
	<-p.conn.Done()
	p.running.Lock()
	return nil
}

type stdio struct{}

func (stdio) Read(p []byte) (int, error)  { return os.Stdin.Read(p) }
func (stdio) Write(p []byte) (int, error) { return os.Stdout.Write(p) }
func (stdio) Close() error                { return nil }

// Told returns the command line of a process that Serve started.
func Told() (args []string, err error) {
	f := os.NewFile(3, "the command line")
	defer f.Close()
	var words [][]byte
	err = json.NewDecoder(f).Decode(&words)
	for _, word := range words {
		args = append(args, string(word))
	}
	return args, err
}

// process is a link's command.
type process struct {
	running sync.Mutex
	// started is closed once stdin is set.
	started chan struct{}
	stdin   *os.File

	mu       sync.Mutex
	conn     *rpc.Conn
	cmd      *exec.Cmd
	terminal *os.File
	// early is a signal that overtook the command.
	early syscall.Signal
}

func (p *process) execute(ctx context.Context, o order) (int, error) {
	p.running.Lock()
	defer p.running.Unlock()
	var copying sync.WaitGroup
	if err := p.start(o, &copying); err != nil {
		return 0, fmt.Errorf("cannot start the command: %w", err)
	}
	// Its input is not closed, so that what came of it so far is never taken for the whole.
	defer context.AfterFunc(ctx, func() { _, _ = p.signal(ctx, syscall.SIGHUP) })()
	_ = p.cmd.Wait()
	copying.Wait()
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return p.cmd.ProcessState.ExitCode(), nil
}

func (p *process) start(o order, copying *sync.WaitGroup) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	self, err := os.Executable()
	if err != nil {
		return err
	} else if p.cmd != nil {
		return errors.New("this link has had one")
	}
	cmd := exec.Command(self, ToldCommand)
	cmd.Env, cmd.SysProcAttr = os.Environ(), &syscall.SysProcAttr{Setsid: true, Setctty: o.Terminal[0]}
	for _, entry := range o.Env {
		cmd.Env = append(cmd.Env, string(entry))
	}
	// ours and theirs are the two ends of the command's descriptors.
	var ours, theirs [4]*os.File
	var tty *os.File
	if o.Terminal != [3]bool{} {
		if p.terminal, tty, err = pty.Open(); err != nil {
			return err
		}
		defer tty.Close()
		p.setSize(o.Size)
		copying.Go(func() { p.copyOut(p.terminal, !o.Terminal[1]) })
	}
	for fd := range theirs {
		switch {
		case fd < 3 && o.Terminal[fd]:
			ours[fd], theirs[fd] = p.terminal, tty
			continue
		case fd == 0 || fd == 3:
			theirs[fd], ours[fd], err = os.Pipe()
		default:
			ours[fd], theirs[fd], err = os.Pipe()
			copying.Go(func() { p.copyOut(ours[fd], fd == 2) })
		}
		if err != nil {
			return err
		}
		defer theirs[fd].Close()
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = theirs[0], theirs[1], theirs[2], theirs[3:]
	if err := cmd.Start(); err != nil {
		return err
	}
	if p.cmd, p.stdin = cmd, ours[0]; p.early != 0 {
		_ = cmd.Process.Signal(p.early)
	}
	close(p.started)
	copying.Go(func() {
		defer ours[3].Close()
		_ = json.NewEncoder(ours[3]).Encode(o.Args)
	})
	return nil
}

// copyOut reads on when the link has gone, so that the command can end in order.
func (p *process) copyOut(from io.Reader, stderr bool) {
	for buf := make([]byte, chunkLength); ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		_ = output.Notify(p.conn, chunk{Stderr: stderr, Data: buf[:n]})
	}
}

func (p *process) input(ctx context.Context, data []byte) (none rpc.None, err error) {
	select {
	case <-p.started:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	if len(data) > 0 {
		_, err = p.stdin.Write(data)
	} else if p.stdin != p.terminal {
		err = p.stdin.Close()
	}
	return none, err
}

func (p *process) resize(_ context.Context, s size) (rpc.None, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setSize(s)
	return rpc.None{}, nil
}

func (p *process) setSize(s size) {
	if p.terminal != nil {
		_ = pty.Setsize(p.terminal, &pty.Winsize{Cols: uint16(s.Cols), Rows: uint16(s.Rows)})
	}
}

func (p *process) signal(_ context.Context, sig syscall.Signal) (rpc.None, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd == nil {
		p.early = sig
		return rpc.None{}, nil
	}
	return rpc.None{}, p.cmd.Process.Signal(sig)
}
