package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/policies"
)

// The thread that confines the agent must be able to exit, which the first
// thread cannot, so the main goroutine keeps that one.
func init() {
	if len(os.Args) > 1 && os.Args[1] == InitCommand {
		runtime.LockOSThread()
	}
}

// Init is the first process of a sandbox. Descriptor 3 is its connection to the keeper. It returns when the
// agent or the keeper has ended and the tree is dead.
func Init() error {
	r, err := newInitConn(os.NewFile(3, "init connection"))
	if err != nil {
		return fmt.Errorf("only a keeper may start an init: %w", err)
	}
	var o initRequest
	if _, err := r.receive(&o); err != nil {
		return err
	}
	s := o.Setup
	agent, err := launch(r, s)
	if err != nil {
		_, refused := errors.AsType[refusal](err)
		_ = r.send(initReply{Error: err.Error(), Refused: refused})
	} else {
		done := make(chan struct{}, 2)
		go func() {
			reap(r, agent)
			done <- struct{}{}
		}()
		go func() {
			obey(r, agent)
			done <- struct{}{}
		}()
		<-done
	}
	if s.Level == policies.Full {
		return nil // the kernel kills a PID namespace with its first process
	}
	return sweep(context.Background(), below(os.Getpid()), func(proc.Process) bool { return true })
}

// harmful are the signals that can be caught, and that Go would otherwise die of or leave as it found them.
var harmful = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT,
	unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGPIPE, unix.SIGTERM, unix.SIGSTKFLT,
	unix.SIGSYS, unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU,
}

// launch builds the sandbox, waits for the request to start the agent, and starts it.
func launch(r *initConn, s *setup) (agent int, err error) {
	c, err := prepare(s)
	if err != nil {
		return 0, err
	}
	ready := initReply{Ready: &c.report, Listeners: len(c.listeners)}
	files := slices.Concat(c.listeners, c.outer)
	if c.redirector != nil {
		ready.Redirects = true
		files = append(files, c.redirector.keepersFiles...)
	}
	if err := r.send(ready, files...); err != nil {
		return 0, err
	}
	closeAll(files)
	// These signals are caught and dropped, because the agent would inherit an ignored signal. Setting that up is
	// slow, so it is done now, while the keeper is busy.
	signal.Notify(make(chan os.Signal, 1), harmful...)
	var o initRequest
	if _, err := r.receive(&o); err != nil {
		return 0, err
	}
	agent, pidfd, err := c.spawn(*o.Start)
	if err != nil {
		return 0, err
	}
	defer unix.Close(pidfd)
	closeAll(slices.Compact(c.inner))
	if err := r.send(initReply{}, pidfd); err != nil {
		return 0, err
	}
	_, err = r.receive(&o)
	return agent, err
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}

// reap collects every child, and returns when the agent has ended.
func reap(r *initConn, agent int) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WCONTINUED|unix.WALL, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return
		case pid != agent:
		case status.Exited():
			_ = r.send(initReply{Exit: &Exit{Code: status.ExitStatus()}})
			return
		case status.Signaled():
			_ = r.send(initReply{Exit: &Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}})
			return
		default:
			_ = r.send(initReply{Suspended: new(status.Stopped())})
		}
	}
}

// obey serves the keeper's requests until the connection is closed.
func obey(r *initConn, agent int) {
	for {
		var o initRequest
		if _, err := r.receive(&o); err != nil {
			return
		}
		if o.Signal != 0 {
			_ = syscall.Kill(-agent, o.Signal)
		}
		if o.Busy {
			tree, _ := proc.Descendants(os.Getpid())
			busy := slices.ContainsFunc(tree, func(p proc.Process) bool { return p.Busy })
			_ = r.send(initReply{Busy: &busy})
		}
	}
}
