package panehost

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/term/paneproto"
)

const (
	// hangUpGrace is how long a process that was hung up on has before it is killed.
	hangUpGrace = 2 * time.Second
	// drainLimit is more than a PTY holds. It ends the last reads when a
	// descendant writes on after the process has exited.
	drainLimit = 1 << 20
)

// A process leads a session on a PTY of its own. Waiting for it, or for its
// output, takes no thread.
type process struct {
	cmd *exec.Cmd
	id  proc.ID
	// The host holds the slave too, so that a program may close and reopen its terminal.
	master, slave *os.File
}

func startProcess(p paneproto.Params, size paneproto.Size) (*process, error) {
	argv := p.Argv
	if len(argv) == 0 {
		argv = []string{"/bin/sh", "-lc", p.Command}
	}
	master, slave, err := proc.OpenPTY()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = cmp.Or(p.Cwd, "/")
	cmd.Env = environment(p.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	pr := &process{cmd: cmd, master: master, slave: slave}
	pr.resize(size)
	if err := pr.start(); err != nil {
		return nil, errors.Join(err, master.Close(), slave.Close())
	}
	return pr, nil
}

// start runs the command, and kills it again if it cannot be identified.
func (pr *process) start() (err error) {
	if err := pr.cmd.Start(); err != nil {
		return err
	}
	pr.id, err = proc.Find(pr.cmd.Process.Pid)
	if err != nil {
		_ = pr.cmd.Process.Kill()
		_ = pr.cmd.Wait()
	}
	return err
}

func environment(given map[string]string) (env []string) {
	if len(given) == 0 {
		given = paneproto.PaneEnv()
	}
	for name, value := range given {
		env = append(env, name+"="+value)
	}
	return env
}

func (pr *process) resize(size paneproto.Size) {
	if raw, err := pr.master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: size.Cols, Row: size.Rows})
		})
	}
}

// relay passes on output until the process has exited, or ctx is done, and
// nothing is left to read.
func (pr *process) relay(ctx context.Context, output func([]byte)) {
	waited := make(chan struct{})
	go func() {
		defer close(waited)
		// A wait fails when descriptors run out, which is no reason to end a pane.
		for pr.id.Wait(ctx) != nil && ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
		_ = pr.master.SetReadDeadline(time.Now())
	}()
	buf := make([]byte, 16<<10)
	for {
		n, err := pr.master.Read(buf)
		if err != nil {
			break
		}
		output(buf[:n])
	}
	<-waited
	raw, err := pr.master.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for total := 0; total < drainLimit; {
			n, _ := unix.Read(int(fd), buf)
			if n <= 0 {
				return
			}
			output(buf[:n])
			total += n
		}
	})
}

// finish hangs up, kills the process's group if it still runs after hangUpGrace, and reaps the process.
func (pr *process) finish() paneproto.Process {
	_ = pr.master.Close()
	_ = pr.slave.Close()
	ctx, cancel := context.WithTimeout(context.Background(), hangUpGrace)
	defer cancel()
	if pr.id.Wait(ctx) != nil {
		_ = unix.Kill(-pr.id.PID, unix.SIGKILL) // not yet reaped, so no other process has this pid
	}
	_ = pr.cmd.Wait()
	if code := pr.cmd.ProcessState.ExitCode(); code >= 0 {
		return paneproto.Process{Status: paneproto.Exited, ExitCode: &code}
	}
	return paneproto.Process{Status: paneproto.Signaled}
}
