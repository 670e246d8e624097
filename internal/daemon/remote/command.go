package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/muesli/cancelreader"
	"golang.org/x/term"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/term/paneproto"
)

// A link carries at most one command. Input is a call, so that a command that
// does not read holds up no signal, and the rest but execute are notifications.
const (
	execute     rpc.Method[order, int]               = "command.execute"
	input       rpc.Method[[]byte, rpc.None]         = "command.input" // none is its end
	output      rpc.Method[chunk, rpc.None]          = "command.output"
	resize      rpc.Method[size, rpc.None]           = "command.resize"
	passSignal  rpc.Method[syscall.Signal, rpc.None] = "command.signal" // HUP, INT and TERM have one number everywhere
	chunkLength                                      = 256 << 10
)

type order struct {
	Args [][]byte `json:"args"`
	Env  [][]byte `json:"env"`
	// Terminal says which of the three standard streams are one.
	Terminal [3]bool `json:"terminal"`
	Size     size    `json:"size"`
}

type size struct {
	Cols int `json:"cols"`
	Rows int `json:"rows"`
}

type chunk struct {
	Stderr bool   `json:"stderr,omitempty"`
	Data   []byte `json:"data"`
}

// A Command is a command line of belay's, without the program's name.
type Command struct {
	Args []string
	// Pass names variables that it gets from here, if they are set.
	Pass []string
	// Stdin is nil if it reads nothing.
	Stdin, Stdout, Stderr *os.File
	// Signals, if set, are passed on.
	Signals <-chan os.Signal
}

// display are the variables that describe the operator's terminal.
var display = []string{"TERM", "COLORTERM", "NO_COLOR"}

func isTerminal(f *os.File) bool { return f != nil && term.IsTerminal(int(f.Fd())) }

func (c Command) order() (o order) {
	for _, arg := range c.Args {
		o.Args = append(o.Args, []byte(arg))
	}
	for _, name := range append(c.Pass, display...) {
		if value, set := os.LookupEnv(name); set {
			o.Env = append(o.Env, []byte(name+"="+value))
		}
	}
	o.Terminal, o.Size = [3]bool{isTerminal(c.Stdin) && isTerminal(c.Stdout), isTerminal(c.Stdout), isTerminal(c.Stderr)}, c.size()
	return o
}

func (c Command) size() (s size) {
	s.Cols, s.Rows, _ = term.GetSize(int(c.Stdout.Fd()))
	return s
}

// Run runs a command on the host, and returns its exit code. It gets a terminal
// wherever it has one here. If the link drops, or ctx ends, it gets SIGHUP.
// An error with a code says why a belay of another version may have refused it.
func (h Host) Run(ctx context.Context, c Command) (code int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	handlers := rpc.Handlers{}
	output.Handle(handlers, func(_ context.Context, p chunk) (rpc.None, error) {
		to := c.Stdout
		if p.Stderr {
			to = c.Stderr
		}
		if _, err := to.Write(p.Data); err != nil {
			cancel(err)
		}
		return rpc.None{}, nil
	})
	h.passesSignals = c.Signals != nil
	link, sig, err := h.dialUnlessSignalled(ctx, handlers, c.Signals)
	if sig != 0 {
		return 128 + int(sig), nil
	} else if err != nil {
		return 0, err
	}
	defer link.Close()
	o := c.order()
	if o.Terminal[0] {
		cooked, err := term.MakeRaw(int(c.Stdin.Fd()))
		if err != nil {
			return 0, err
		}
		defer func() { _ = term.Restore(int(c.Stdin.Fd()), cooked) }()
	}
	var helpers sync.WaitGroup
	helpers.Go(func() { c.passEvents(ctx, link) })
	helpers.Go(func() { c.passInput(ctx, link, cancel) })
	code, err = execute.Call(ctx, link.Conn, o)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel(nil)
	link.Close()
	helpers.Wait()
	if err != nil && o.Terminal[0] {
		_, _ = io.WriteString(c.Stdout, paneproto.ResetTerminal+"\r\n")
	}
	switch {
	case errors.Is(err, rpc.ErrLost):
		return 0, hint.With(fmt.Errorf("the connection to %s was lost, and the command may or may not have had its effect", h.Name),
			"background agents run on; see belay --host %s status", h.Name)
	case code == exitUsage && link.far.version != control.Build():
		return code, link.far.mismatch("it may lack this command or flag")
	}
	return code, err
}

const exitUsage = 2

func (h Host) dialUnlessSignalled(ctx context.Context, handlers rpc.Handlers, signals <-chan os.Signal) (link *Link, sig syscall.Signal, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		link, err = h.Dial(ctx, handlers)
	}()
	select {
	case <-done:
		return link, 0, err
	case s := <-signals:
		cancel()
		if <-done; link != nil {
			link.Close()
		}
		return nil, s.(syscall.Signal), nil
	}
}

func (c Command) passEvents(ctx context.Context, link *Link) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for {
		select {
		case <-ctx.Done():
			return
		case <-resized:
			_ = resize.Notify(link.Conn, c.size())
		case sig := <-c.Signals:
			_ = passSignal.Notify(link.Conn, sig.(syscall.Signal))
		}
	}
}

// passInput takes no key from a terminal once ctx has ended. A read of anything else may outlast it.
func (c Command) passInput(ctx context.Context, link *Link, fail func(error)) {
	pass := func(from io.Reader) {
		for buf := make([]byte, chunkLength); ; {
			n, err := from.Read(buf)
			if err != nil && !errors.Is(err, io.EOF) {
				fail(fmt.Errorf("cannot read the standard input: %w", err))
				return
			}
			if _, err := input.Call(ctx, link.Conn, buf[:n]); err != nil || n == 0 {
				return
			}
		}
	}
	switch {
	case c.Stdin == nil:
		_, _ = input.Call(ctx, link.Conn, nil)
	case !isTerminal(c.Stdin):
		go pass(c.Stdin)
	default:
		keyboard, err := cancelreader.NewReader(c.Stdin)
		if err != nil {
			fail(err)
			return
		}
		defer keyboard.Close()
		defer context.AfterFunc(ctx, func() { keyboard.Cancel() })()
		pass(keyboard)
	}
}
