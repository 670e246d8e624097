package enter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/term/escape"
	"github.com/belay/belay/internal/term/paneproto"
	"github.com/belay/belay/internal/term/rawmode"
)

// exitKilled is a shell's exit code for SIGKILL.
const exitKilled = 128 + int(syscall.SIGKILL)

// A Command is something to run in a sandbox.
type Command struct {
	// Args is empty for a shell.
	Args []string
	// The streams are copied, and never enter the sandbox. If Stdin and Stdout are terminals, the command gets a PTY.
	Stdin, Stdout, Stderr *os.File
	// Signals are passed to the command. SIGHUP means that the operator has gone, and kills it.
	Signals <-chan os.Signal
}

func (c Command) request() api.AccessRequest {
	var r api.ExecRequest
	for _, arg := range c.Args {
		r.Args = append(r.Args, []byte(arg))
	}
	if term.IsTerminal(int(c.Stdin.Fd())) && term.IsTerminal(int(c.Stdout.Fd())) {
		size := rawmode.Size(int(c.Stdin.Fd()))
		r.Terminal = &api.ExecTerminal{Cols: size.Cols, Rows: size.Rows, Name: os.Getenv("TERM")}
	}
	return api.AccessRequest{Exec: &r}
}

// Exec runs a command in the sandbox, and returns its exit code. If the run ends first, an error comes with the code.
// A read of Stdin may outlast the call.
func (r Run) Exec(ctx context.Context, c Command) (exitCode int, err error) {
	resized := rawmode.WatchResizes()
	defer resized.Stop()
	request := c.request()
	starting, stop := c.untilSignal(ctx)
	a, err := r.ask(starting, request)
	if code := stop(); code != 0 {
		if err == nil {
			_ = a.channel.Close()
		}
		return code, nil
	} else if err != nil {
		return 0, err
	}
	defer a.channel.Close()
	for _, f := range a.files {
		defer f.Close()
	}
	s := &session{Command: c, answer: a, ended: make(chan struct{})}
	if request.Exec.Terminal != nil {
		restore, err := s.relayTerminal()
		if err != nil {
			return 0, err
		}
		defer restore()
	} else {
		s.relayPipes()
	}
	go s.passEvents(ctx, resized)

	var last api.AccessReply
	_, lost := a.channel.Receive(&last)
	close(s.ended)
	// The reader of the output may be stuck, and a signal must still end the wait.
	delivering, stop := c.untilSignal(ctx)
	delivered := make(chan struct{})
	go func() {
		defer close(delivered)
		s.output.Wait()
	}()
	select {
	case <-delivered:
		stop()
	case <-delivering.Done():
		return stop(), ctx.Err()
	}
	if lost != nil || last.RunEnded {
		return exitKilled, api.ErrEnded.Errorf("the command was killed, because the run of %s ended", r.Name)
	}
	return last.ExitCode, errors.Join(s.writeErrors[:]...)
}

// untilSignal returns a context that ends at a signal. stop returns the exit code for that signal, or 0 if none came.
func (c Command) untilSignal(ctx context.Context) (_ context.Context, stop func() int) {
	ctx, cancel := context.WithCancel(ctx)
	code := make(chan int, 1)
	go func() {
		defer close(code)
		defer cancel()
		select {
		case sig := <-c.Signals:
			code <- 128 + int(sig.(syscall.Signal))
		case <-ctx.Done():
		}
	}()
	return ctx, func() int {
		cancel()
		return <-code
	}
}

// A session is a running Command. Its files are a PTY's master, or three pipes.
type session struct {
	Command
	answer
	ended       chan struct{}
	output      sync.WaitGroup
	writeErrors [2]error
}

func (s *session) relayPipes() {
	go func() {
		_, _ = io.Copy(s.files[0], s.Stdin)
		_ = s.files[0].Close()
	}()
	s.copyOut(0, s.Stdout, s.files[1])
	s.copyOut(1, s.Stderr, s.files[2])
}

func (s *session) relayTerminal() (restore func(), err error) {
	cook, err := rawmode.Enter(int(s.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(s.files[0], s.Stdin) }()
	screen := escape.NewFilter(s.Stdout)
	s.copyOut(0, screen, s.files[0])
	return func() {
		if screen.ModesSet() {
			_, _ = io.WriteString(s.Stdout, paneproto.ResetTerminal)
		}
		cook()
	}, nil
}

// copyOut closes a stream that can no longer be delivered, so that the command sees a broken pipe.
func (s *session) copyOut(stream int, to io.Writer, from *os.File) {
	s.output.Go(func() {
		if err := proc.CopyOutput(to, from, s.ended); err != nil {
			s.writeErrors[stream] = fmt.Errorf("cannot write the command's output: %w", err)
			_ = from.Close()
		}
	})
}

func (s *session) passEvents(ctx context.Context, resized rawmode.Resizes) {
	for {
		select {
		case <-s.ended:
			return
		case <-ctx.Done():
			_ = s.channel.CloseWrite()
			return
		case <-resized:
			s.resize()
		case sig := <-s.Signals:
			if sig == syscall.SIGHUP {
				_ = s.channel.CloseWrite()
			} else {
				_ = s.channel.Send(api.AccessRequest{Signal: sig.(syscall.Signal)})
			}
		}
	}
}

// resize does nothing to a pipe.
func (s *session) resize() {
	size := rawmode.Size(int(s.Stdin.Fd()))
	if raw, err := s.files[0].SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: size.Cols, Row: size.Rows})
		})
	}
}
