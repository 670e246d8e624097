package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/muesli/cancelreader"
	"golang.org/x/term"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/term/paneproto"
	"github.com/belay/belay/internal/term/rawmode"
)

// The calls of a Command. A link carries at most one.
const (
	callExecute rpc.Method[commandRequest, int] = "command.execute"
	// callInput is a call and not a notification, so that a command that does not read delays no signal.
	// Empty data ends the input.
	callInput    rpc.Method[[]byte, rpc.None]       = "command.input"
	notifyOutput rpc.Method[chunk, rpc.None]        = "command.output"
	notifyResize rpc.Method[terminalSize, rpc.None] = "command.resize"
	// notifySignal sends a number. HUP, INT and TERM have the same numbers on every system.
	notifySignal rpc.Method[syscall.Signal, rpc.None] = "command.signal"
)

const (
	chunkLength = 256 << 10
	// exitUsage is belay's exit code for an unknown command or flag.
	exitUsage = 2
)

// A commandRequest holds bytes and not strings, because JSON would alter text that is not UTF-8.
type commandRequest struct {
	Args [][]byte `json:"args"`
	Env  [][]byte `json:"env"`
	// Terminal says which of the three standard streams are a terminal.
	Terminal [3]bool      `json:"terminal"`
	Size     terminalSize `json:"size"`
}

type terminalSize struct {
	Cols int `json:"cols"`
	Rows int `json:"rows"`
}

type chunk struct {
	Stderr bool   `json:"stderr,omitempty"`
	Data   []byte `json:"data"`
}

// A Command is a belay command line to run on a host.
type Command struct {
	// Args does not include the program's name.
	Args []string
	// Pass names the variables that the command gets from here, if they are set.
	Pass []string
	// Stdin is nil if the command reads nothing.
	Stdin, Stdout, Stderr *os.File
	// Signals, if set, are passed to the command.
	Signals <-chan os.Signal
}

// displayVariables describe the operator's terminal.
var displayVariables = []string{"TERM", "COLORTERM", "NO_COLOR"}

func isTerminal(f *os.File) bool { return f != nil && term.IsTerminal(int(f.Fd())) }

func signalExitCode(sig syscall.Signal) int { return 128 + int(sig) }

func (c Command) request() commandRequest {
	r := commandRequest{Size: c.size()}
	for _, arg := range c.Args {
		r.Args = append(r.Args, []byte(arg))
	}
	for _, name := range slices.Concat(c.Pass, displayVariables) {
		if value, set := os.LookupEnv(name); set {
			r.Env = append(r.Env, []byte(name+"="+value))
		}
	}
	r.Terminal[stdinFD] = isTerminal(c.Stdin) && isTerminal(c.Stdout)
	r.Terminal[stdoutFD] = isTerminal(c.Stdout)
	r.Terminal[stderrFD] = isTerminal(c.Stderr)
	return r
}

// size is zero if the standard output is not a terminal.
func (c Command) size() terminalSize {
	cols, rows, _ := term.GetSize(int(c.Stdout.Fd()))
	return terminalSize{Cols: cols, Rows: rows}
}

// Run runs a command on a host, and returns its exit code. Each of its streams that is a terminal here is a
// terminal there. If the link drops, or ctx ends, the command gets SIGHUP.
// An error that comes with an exit code says why a belay of another version may have refused the command.
func Run(ctx context.Context, t Transport, c Command) (exitCode int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	handlers := rpc.Handlers{}
	notifyOutput.Handle(handlers, func(_ context.Context, p chunk) (rpc.None, error) {
		if err := c.write(p); err != nil {
			cancel(err)
		}
		return rpc.None{}, nil
	})
	link, sig, err := dialUnlessSignalled(ctx, t, handlers, c.Signals)
	if sig != 0 {
		return signalExitCode(sig), nil
	}
	if err != nil {
		return 0, err
	}
	defer link.Close()
	request := c.request()
	if request.Terminal[stdinFD] {
		restore, err := rawmode.Enter(int(c.Stdin.Fd()))
		if err != nil {
			return 0, err
		}
		defer restore()
	}

	var passing sync.WaitGroup
	passing.Go(func() { c.passEvents(ctx, link) })
	passing.Go(func() { c.passInput(ctx, link, cancel) })
	exitCode, err = callExecute.Call(ctx, link.Conn, request)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel(nil)
	link.Close()
	passing.Wait()

	if err != nil && request.Terminal[stdinFD] {
		_, _ = io.WriteString(c.Stdout, paneproto.ResetTerminal+"\r\n")
	}
	switch {
	case errors.Is(err, rpc.ErrLost):
		err = fmt.Errorf("the connection to %s was lost, and the command may or may not have had its effect", t)
		return 0, hint.With(err, "background agents run on; see belay --host %s status", t)
	case exitCode == exitUsage && link.peer.version != control.Build():
		return exitCode, link.peer.mismatch("it may lack this command or flag")
	}
	return exitCode, err
}

func (c Command) write(p chunk) error {
	to := c.Stdout
	if p.Stderr {
		to = c.Stderr
	}
	_, err := to.Write(p.Data)
	return err
}

// ignoringInterrupt makes a Transport's process outlast a Ctrl-C, so that it can carry that signal to the host.
// A process group of its own would do that too, but then the process could not ask for a password.
type ignoringInterrupt struct{ Transport }

func (t ignoringInterrupt) Argv(shellLine string) ([]string, error) {
	argv, err := t.Transport.Argv(shellLine)
	if err != nil {
		return nil, err
	}
	return append([]string{"/bin/sh", "-c", `trap '' INT; exec "$0" "$@"`}, argv...), nil
}

// dialUnlessSignalled is Dial, but gives up and returns the signal if one arrives first.
func dialUnlessSignalled(
	ctx context.Context, t Transport, handlers rpc.Handlers, signals <-chan os.Signal,
) (*Link, syscall.Signal, error) {
	if signals != nil {
		t = ignoringInterrupt{t}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var link *Link
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		link, err = Dial(ctx, t, handlers)
	}()
	select {
	case <-done:
		return link, 0, err
	case sig := <-signals:
		cancel()
		<-done
		if link != nil {
			link.Close()
		}
		return nil, sig.(syscall.Signal), nil
	}
}

// passEvents sends resizes and signals until ctx ends.
func (c Command) passEvents(ctx context.Context, link *Link) {
	resized := rawmode.WatchResizes()
	defer resized.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-resized:
			_ = notifyResize.Notify(link.Conn, c.size())
		case sig := <-c.Signals:
			_ = notifySignal.Notify(link.Conn, sig.(syscall.Signal))
		}
	}
}

// passInput sends the standard input. It takes no key from a terminal once ctx has ended.
// A read from anything else may outlast ctx.
func (c Command) passInput(ctx context.Context, link *Link, fail func(error)) {
	switch {
	case c.Stdin == nil:
		_, _ = callInput.Call(ctx, link.Conn, nil)
	case !isTerminal(c.Stdin):
		go copyInput(ctx, link, c.Stdin, fail)
	default:
		keyboard, err := cancelreader.NewReader(c.Stdin)
		if err != nil {
			fail(err)
			return
		}
		defer keyboard.Close()
		disarm := context.AfterFunc(ctx, func() { keyboard.Cancel() })
		defer disarm()
		copyInput(ctx, link, keyboard, fail)
	}
}

func copyInput(ctx context.Context, link *Link, from io.Reader, fail func(error)) {
	buf := make([]byte, chunkLength)
	for {
		n, err := from.Read(buf)
		if err != nil && !errors.Is(err, io.EOF) {
			fail(fmt.Errorf("cannot read the standard input: %w", err))
			return
		}
		if _, err := callInput.Call(ctx, link.Conn, buf[:n]); err != nil || n == 0 {
			return
		}
	}
}
