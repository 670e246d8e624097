package keeper

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/delivery"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/stream"
)

// terminal relays between the pane, which is the keeper's standard streams, and the agent's own PTY.
type terminal struct {
	*inlet
	observer *observer
	recorder *recorder
	master   *os.File
	// slave is held open to see, and to withdraw, what the agent has not read.
	slave  *os.File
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

func paneSize() sandbox.Size {
	cols, rows, err := term.GetSize(0)
	if err != nil || cols == 0 || rows == 0 {
		cols, rows = adapters.Cols, adapters.Rows
	}
	return sandbox.Size{Cols: uint16(cols), Rows: uint16(rows)}
}

// openTerminal starts the relay. Its goroutines wait in reads that only the keeper's exit ends.
func openTerminal(master *os.File, o *observer, r *recorder, hangUp func()) (t *terminal, err error) {
	t = &terminal{
		inlet: newInlet(master), observer: o, recorder: r, master: master, hangUp: hangUp, answers: make(chan string, 16),
		relayed: make(chan struct{}), echoed: make(chan struct{}, 1), gone: make(chan struct{}),
	}
	err = withFd(master, func(fd int) error {
		peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
		if errno != 0 {
			return errno
		}
		t.slave = os.NewFile(peer, "pty")
		return nil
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
	nudge(t.observer.moved)
}

func (t *terminal) relayOutput() {
	defer close(t.relayed)
	buf := make([]byte, 32<<10)
	for {
		n, err := t.master.Read(buf)
		if err != nil {
			return
		}
		// First, so that this answer precedes the pane's answers to later queries.
		if t.observer.wrote(buf[:n]) {
			t.answer(stream.StatusQuery)
		}
		t.recorder.output(buf[:n])
		if _, err := os.Stdout.Write(buf[:n]); err != nil {
			t.hangUp()
			return
		}
	}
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
				nudge(t.echoed)
			}
		case t.observer.typed(p):
			_ = t.pass(p)
		default:
			t.answer(string(p))
		}
	}
}

func (t *terminal) Modes() (m delivery.Modes) {
	m.Paste, _ = t.observer.modes()
	_ = withFd(t.master, func(fd int) error {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		m.Canonical = err == nil && modes.Lflag&unix.ICANON != 0
		return err
	})
	return m
}

func (t *terminal) Unread() bool {
	waiting := 0
	err := withFd(t.slave, func(fd int) (err error) {
		// A poll that finds nothing first waits for bytes on their way to the line discipline.
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); err != nil {
			return err
		}
		waiting, err = unix.IoctlGetInt(fd, unix.TIOCINQ)
		return err
	})
	if t.ended.Load() {
		return t.unread.Load()
	}
	return waiting > 0 || err != nil
}

func (t *terminal) Abandon(left string) {
	_ = withFd(t.slave, func(fd int) error { return unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) })
	if !t.Modes().Canonical {
		t.observer.left(left)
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
