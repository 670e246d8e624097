package main

import (
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/term/paneproto"
)

type pane struct {
	paneproto.Pane
	master *os.File // blocking, as the real one is
	cmd    *exec.Cmd
	reaped chan struct{}
	screen *screen
}

// spawn gives the process no session, no controlling terminal and no TERM, and
// leaks it the master.
func spawn(p paneproto.Params, size paneproto.Size) (*pane, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer slave.Close()
	cmd := exec.Command(p.Argv[0], p.Argv[1:]...)
	cmd.Dir = p.Cwd
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.ExtraFiles = []*os.File{master}
	for name, value := range p.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	pn := &pane{master: master, cmd: cmd, reaped: make(chan struct{}), screen: new(screen)}
	pn.Command = strings.Join(p.Argv, " ")
	pn.resize(size)
	if err := cmd.Start(); err != nil {
		_ = master.Close()
		return nil, err
	}
	go func() {
		_ = cmd.Wait()
		close(pn.reaped)
	}()
	return pn, nil
}

func (pn *pane) resize(size paneproto.Size) {
	pn.Dimensions = size
	pn.screen.resize(size)
	_ = pty.Setsize(pn.master, &pty.Winsize{Cols: size.Cols, Rows: size.Rows})
}

func (pn *pane) write(text string) { _, _ = pn.master.WriteString(text) }

// drain reads output and draws it. It waits up to first for some, then reads until a pause of gap, or limit bytes.
func (pn *pane) drain(first, gap time.Duration, limit int) string {
	var out []byte
	buf := make([]byte, 4096)
	for wait := first; len(out) < limit; wait = gap {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pn.master.Fd()), Events: unix.POLLIN}}, int(wait.Milliseconds()))
		if err != nil || ready == 0 {
			break
		}
		n, err := pn.master.Read(buf)
		if err != nil {
			break
		}
		pn.screen.feed(buf[:n])
		out = append(out, buf[:n]...)
	}
	return string(out)
}

func (pn *pane) process() paneproto.Process {
	select {
	case <-pn.reaped:
	default:
		return paneproto.Process{Status: paneproto.Running}
	}
	if code := pn.cmd.ProcessState.ExitCode(); code >= 0 {
		return paneproto.Process{Status: paneproto.Exited, ExitCode: &code}
	}
	return paneproto.Process{Status: paneproto.Signaled}
}

// kill ends the one process, and none of its descendants.
func (pn *pane) kill() {
	_ = pn.cmd.Process.Kill()
	<-pn.reaped
	_ = pn.master.Close()
}
