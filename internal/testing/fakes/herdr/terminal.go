package herdr

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// A pane is smaller than herdr's headless 120x40, which includes the sidebar.
const cols, rows = 94, 39

// herdr keeps some control characters as cells. CAN stands for them all here, since a keeper prints one.
const cancel, cancelCell = "\x18", "\u2418"

// terminal is a process on a PTY, and its screen.
type terminal struct {
	pid    int
	master *os.File
	input  chan string   // herdr's queue of 1024 writes
	exited chan struct{} // closed once the process is reaped

	mu     sync.Mutex
	screen *vt.Emulator
}

func (s *StandIn) startTerminal(cmd *exec.Cmd) (*terminal, error) {
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: cols, Rows: rows})
	if err != nil {
		return nil, err
	}
	if master, err = interruptible(master); err != nil {
		return nil, err
	}
	t := &terminal{
		pid: cmd.Process.Pid, master: master, screen: vt.NewEmulator(cols, rows),
		input: make(chan string, 1024), exited: make(chan struct{}),
	}
	s.workers.Go(func() { _, _ = io.Copy(t, master) })
	s.workers.Go(func() { t.answerQueries() })
	s.workers.Go(func() { t.typeInto(master) })
	s.workers.Go(func() {
		_ = cmd.Wait()
		close(t.exited)
		_ = master.Close()
		_ = t.screen.Close()
		s.processEnded(t)
	})
	return t, nil
}

// interruptible swaps a file for one whose Close does not wait for a Read, and so hangs up at once.
func interruptible(f *os.File) (*os.File, error) {
	defer f.Close()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), f.Name()), err
}

// Write draws the process's output.
func (t *terminal) Write(output []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, err := t.screen.Write(bytes.ReplaceAll(output, []byte(cancel), []byte(cancel+cancelCell)))
	return len(output), err
}

func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ReplaceAll(t.screen.String(), cancelCell, cancel)
}

func (t *terminal) queue(text string) bool {
	select {
	case t.input <- text:
		return true
	default:
		return false
	}
}

func (t *terminal) answerQueries() {
	buf := make([]byte, 256)
	for {
		n, err := t.screen.Read(buf)
		if err != nil {
			return
		}
		t.queue(string(buf[:n]))
	}
}

func (t *terminal) typeInto(master *os.File) {
	for {
		select {
		case text := <-t.input:
			_, _ = master.WriteString(text)
		case <-t.exited:
			return
		}
	}
}

// kill sends HUP, TERM and KILL, 250 ms apart, until the process has ended.
func (t *terminal) kill() {
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-t.exited:
			return
		default:
			_ = syscall.Kill(-t.pid, sig)
		}
		select {
		case <-t.exited:
		case <-time.After(250 * time.Millisecond):
		}
	}
}
