package keeper

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/term/escape"
)

// terminal relays between the pane, which is the keeper's standard streams, and the agent's own PTY.
type terminal struct {
	*inlet
	observer *observer
	recorder *recorder
	master   *os.File
	// slave is held open to see, and to withdraw, what the agent has not read.
	slave *os.File
	// tree is the pid of the process that all the agent's are below.
	tree int
	// taking is held from a read of output until the observer has it.
	taking sync.Mutex
	cooked *term.State
	hangUp func()

	answers chan string
	// relayed is closed when all the agent's output has gone to the pane.
	relayed chan struct{}
	// ended means that the agent is dead, and unread what it left then.
	ended, unread atomic.Bool
	echoed        chan struct{}
	gone          chan struct{}
}

func paneSize() confine.Size {
	cols, rows, err := term.GetSize(0)
	if err != nil || cols == 0 || rows == 0 {
		cols, rows = adapters.Cols, adapters.Rows
	}
	return confine.Size{Cols: uint16(cols), Rows: uint16(rows)}
}

// openTerminal starts the relay. Its goroutines wait in reads that only the keeper's exit ends.
func openTerminal(box *confine.Box, o *observer, r *recorder, hangUp func()) (t *terminal, err error) {
	master := box.PTY
	t = &terminal{
		inlet: newInlet(master), observer: o, recorder: r, master: master, tree: box.Tree.Init.PID, hangUp: hangUp, answers: make(chan string, 16),
		relayed: make(chan struct{}), echoed: make(chan struct{}, 1), gone: make(chan struct{}),
	}
	err = withFd(master, func(fd int) error {
		peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
		if errno != 0 {
			return errno
		}
		t.slave = os.NewFile(peer, "pty")
		return unix.SetNonblock(int(peer), true)
	})
	if err != nil {
		return nil, err
	}
	if t.cooked, err = term.MakeRaw(0); err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	t.resize()
	go func() {
		for {
			select {
			case <-resized:
				t.resize()
			case answer := <-t.answers:
				_ = t.Type(context.Background(), answer)
			}
		}
	}()
	go t.relayOutput()
	go t.relayInput()
	return t, nil
}

// withFd lends out a descriptor without taking it from the runtime's poller.
func withFd(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = use(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

func (t *terminal) resize() {
	size := paneSize()
	_ = withFd(t.master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: size.Cols, Row: size.Rows})
	})
	t.recorder.resize(size)
	wait.Nudge(t.observer.moved)
}

func (t *terminal) relayOutput() {
	defer close(t.relayed)
	track := t.recorder.track()
	defer track.end()
	buf := make([]byte, 32<<10)
	for {
		n := t.take(buf)
		if n <= 0 {
			return
		}
		track.output(buf[:n])
		if _, err := os.Stdout.Write(buf[:n]); err != nil {
			t.hangUp()
			return
		}
	}
}

// take waits for output and gives it to the observer. It returns how much, or nothing at the end.
func (t *terminal) take(buf []byte) (n int) {
	raw, err := t.master.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Read(func(fd uintptr) bool {
		t.taking.Lock()
		defer t.taking.Unlock()
		// Before the pane has the output, so that this answer precedes its answers to later queries.
		if n, err = unix.Read(int(fd), buf); n > 0 && t.observer.wrote(buf[:n]) {
			t.answer(escape.StatusQuery)
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return n
}

// answer passes on a terminal's answer even while keys are held back, since the agent may be waiting for it.
func (t *terminal) answer(text string) {
	select {
	case t.answers <- text:
	default:
	}
}

func (t *terminal) relayInput() {
	defer close(t.gone)
	buf := make([]byte, 4<<10)
	for {
		n, err := os.Stdin.Read(buf)
		switch p := buf[:n]; {
		case err != nil:
			t.hangUp()
			return
		case t.ended.Load():
			if bytes.HasSuffix(p, []byte("R")) {
				wait.Nudge(t.echoed)
			}
		case t.observer.typed(p):
			_ = t.pass(p)
		default:
			t.answer(string(p))
		}
	}
}

// drain ends with a query that the pane answers only when it has shown all that came before.
func (t *terminal) drain() error {
	t.unread.Store(t.Unread())
	t.ended.Store(true)
	_ = t.slave.Close()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	t.flush(ctx)
	if t.observer.blind || ctx.Err() != nil {
		return nil
	}
	// CAN first, in case the agent died inside a sequence. A stuck pane blocks the write, not us.
	go func() { _, _ = io.WriteString(os.Stdout, "\x18\x1b[6n") }()
	select {
	case <-t.echoed:
	case <-t.gone:
	case <-time.After(drainTimeout / 4):
	}
	return nil
}

func (t *terminal) flush(ctx context.Context) {
	select {
	case <-t.relayed:
	case <-t.gone:
	case <-ctx.Done():
	}
}

func (t *terminal) close() { _ = term.Restore(0, t.cooked) }

var errBusyInput = errors.New("the agent is not reading what was typed at it before")
