package confine

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const collectInterval = 250 * time.Millisecond

// A holder stops processes as a debugger does, which they cannot notice. It is for those that handle SIGCONT, as claude
// does by drawing its whole conversation again, over what is on the screen.
type holder struct {
	// calls run on one thread, because the kernel takes requests only from the thread that attached.
	calls chan func()
	done  chan struct{}
	// threads are those that it has attached to, oldest first.
	threads []int
}

func newHolder() *holder {
	h := &holder{calls: make(chan func()), done: make(chan struct{})}
	go func() {
		defer close(h.done)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread() // the thread must live on, since it may be the parent of an init
		h.serve()
		h.detachAll()
	}()
	return h
}

// serve returns when calls is closed. It collects threads that are killed, whose parent sees no death until then.
func (h *holder) serve() {
	tick := time.NewTicker(collectInterval)
	defer tick.Stop()
	for {
		select {
		case call, open := <-h.calls:
			if !open {
				return
			}
			call()
		case <-tick.C:
			h.threads = slices.DeleteFunc(h.threads, func(tid int) bool {
				return strings.HasPrefix(statusField(tid, "State"), "Z") && detach(tid)
			})
		}
	}
}

func statusField(pid int, name string) string {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func handlesContinue(pid int) bool {
	caught, _ := strconv.ParseUint(statusField(pid, "SigCgt"), 16, 64)
	return caught&(1<<(unix.SIGCONT-1)) != 0
}

// hold stops every thread of a process. It fails where the host or the process forbids tracing.
func (h *holder) hold(pid int) error {
	result := make(chan error)
	h.calls <- func() { result <- h.attach(pid) }
	return <-result
}

func (h *holder) attach(pid int) error {
	tasks, err := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
	if err != nil {
		return err
	}
	for _, task := range tasks {
		tid, _ := strconv.Atoi(task.Name())
		if slices.Contains(h.threads, tid) {
			continue
		}
		if err := unix.PtraceSeize(tid); errors.Is(err, unix.ESRCH) {
			continue
		} else if err != nil {
			return err
		}
		h.threads = append(h.threads, tid)
		_ = unix.PtraceInterrupt(tid) // it fails only for a thread that has ended
	}
	return nil
}

// release lets all threads go on. One that is stuck in the kernel is let go later, when it comes out.
func (h *holder) release() {
	close(h.calls)
	select {
	case <-h.done:
	case <-time.After(stopPatience):
	}
}

func (h *holder) detachAll() {
	for {
		h.threads = slices.DeleteFunc(h.threads, detach)
		if len(h.threads) == 0 {
			return
		}
		time.Sleep(lookInterval)
	}
}

// detach reports whether a thread has been let go, or has ended. It can be let go only once it has stopped.
func detach(tid int) bool {
	var status unix.WaitStatus
	changed, err := unix.Wait4(tid, &status, unix.WALL|unix.WNOHANG, nil)
	if err != nil || changed == 0 || !status.Stopped() {
		return err != nil || changed != 0
	}
	var signal uintptr
	if status>>16 != unix.PTRACE_EVENT_STOP { // it stopped on its way to take a signal, which it must still get
		signal = uintptr(status.StopSignal())
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(tid), 0, signal, 0, 0)
	return errno == 0 // if it was killed just now, the next call collects it
}
