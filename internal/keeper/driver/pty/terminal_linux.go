package pty

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/driver/stdio"
	"github.com/belay/belay/internal/keeper/observe"
	"github.com/belay/belay/internal/term/escape"
	"github.com/belay/belay/internal/term/keyboard"
	"github.com/belay/belay/internal/term/rawmode"
)

// terminal relays between the pane and the agent's own PTY. It implements [driver.Relay].
type terminal struct {
	*stdio.AgentInput
	caps            driver.Capabilities
	observer        *observe.Observer
	recorder        *stdio.Recorder
	paneIn, paneOut *os.File
	// restorePane takes the pane out of raw mode.
	restorePane func()
	hangUp      func()

	master *os.File
	// slave is held open to see, and to withdraw, what the agent has not read.
	slave *os.File
	// tree is the agent's processes.
	tree proc.Family
	keys keyModes
	// taking is held from a read of output until the observer has it.
	taking sync.Mutex

	// answers are on their way to the agent, which has queried its terminal.
	answers chan string
	// relayed is closed when all the agent's output has gone to the pane, and gone when the pane's input has ended.
	relayed, gone chan struct{}
	// ended means that the agent is dead, and unread that it left input unread.
	ended, unread atomic.Bool
	// echoed receives when the pane has answered the query that Drain sends.
	echoed chan struct{}
}

// Attach implements [driver.Driver]. The relay's goroutines wait in reads that only the keeper's exit ends.
func (d *Driver) Attach(agent driver.Streams) (driver.Relay, error) {
	c := d.config
	t := &terminal{
		AgentInput: stdio.NewAgentInput(agent.PTY),
		caps:       c.Capabilities,
		observer:   c.Observer,
		recorder:   c.NewRecorder(),
		paneIn:     c.PaneIn,
		paneOut:    c.PaneOut,
		hangUp:     c.HangUp,
		master:     agent.PTY,
		tree:       proc.Family{Root: agent.Root, Stranger: agent.IsGuest},
		keys:       keyModes{own: c.KeyModes != nil, changed: c.KeyModes},
		answers:    make(chan string, 16),
		relayed:    make(chan struct{}),
		gone:       make(chan struct{}),
		echoed:     make(chan struct{}, 1),
	}
	if err := t.start(); err != nil {
		return nil, fmt.Errorf("cannot relay the pane's terminal: %w", err)
	}
	d.SetKeyboard(t)
	return t, nil
}

func (t *terminal) openSlave(master int) error {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return errno
	}
	t.slave = os.NewFile(peer, "pty")
	return unix.SetNonblock(int(peer), true)
}

func (t *terminal) start() error {
	if err := stdio.WithFd(t.master, t.openSlave); err != nil {
		return err
	}
	err := stdio.WithFd(t.paneIn, func(fd int) (err error) {
		t.restorePane, err = rawmode.Enter(fd)
		return err
	})
	if err != nil {
		return err
	}
	resized := rawmode.WatchResizes()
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
	return nil
}

// OpenInput has nothing to do: a person may have to answer a dialog before the boot prompt can go in.
func (*terminal) OpenInput() {}

func (t *terminal) resize() {
	cols, rows := stdio.PaneSize(t.paneIn)
	_ = stdio.WithFd(t.master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(cols), Row: uint16(rows)})
	})
	t.recorder.Resize(cols, rows)
	t.observer.Resized()
}

func (t *terminal) relayOutput() {
	defer close(t.relayed)
	track := t.recorder.TerminalTrack()
	defer track.End()
	buf := make([]byte, 32<<10)
	for {
		n := t.take(buf)
		if n <= 0 {
			return
		}
		track.Output(buf[:n])
		answers, forPane := t.keys.wrote(buf[:n])
		if answers != "" {
			t.answer(answers)
		}
		if _, err := t.paneOut.Write(append(buf[:n], forPane...)); err != nil {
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
		n, err = unix.Read(int(fd), buf)
		// This is answered before the pane has the output, and so before the pane answers any later query.
		if n > 0 && t.observer.Wrote(buf[:n]) {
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
		n, err := t.paneIn.Read(buf)
		switch p := t.keys.typed(buf[:n]); {
		case err != nil:
			t.hangUp()
			return
		case t.ended.Load():
			if bytes.HasSuffix(p, []byte("R")) {
				wait.Nudge(t.echoed)
			}
		case len(p) == 0:
		case t.observer.Typed(keyboard.Plain(p)):
			_, _ = t.Write(p)
		default:
			t.answer(string(p))
		}
	}
}

// Drain ends with a query that the pane answers only when it has shown all that came before.
func (t *terminal) Drain() error {
	t.unread.Store(t.Unread())
	t.ended.Store(true)
	_ = t.slave.Close()
	ctx, cancel := context.WithTimeout(context.Background(), stdio.DrainTimeout)
	defer cancel()
	t.Flush(ctx)
	if !t.caps.Screen || ctx.Err() != nil {
		return nil
	}
	// CAN first, in case the agent died inside a sequence. A stuck pane blocks only the goroutine.
	go func() { _, _ = io.WriteString(t.paneOut, "\x18\x1b[6n") }()
	select {
	case <-t.echoed:
	case <-t.gone:
	case <-time.After(stdio.DrainTimeout / 4):
	}
	return nil
}

func (t *terminal) Flush(ctx context.Context) {
	select {
	case <-t.relayed:
	case <-t.gone:
	case <-ctx.Done():
	}
}

func (t *terminal) Close() {
	select {
	case <-t.relayed: // else the pane is stuck, and another write would be too
		t.keys.restore(t.paneOut)
	default:
	}
	// The descriptor is borrowed again, so that nothing is done to it if the file has been closed.
	_ = stdio.WithFd(t.paneIn, func(int) error {
		t.restorePane()
		return nil
	})
}
