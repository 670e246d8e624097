package confine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A call is a system call that a thread of the agent is waiting in.
type call struct {
	notification
	listener int
}

// notification is struct seccomp_notif.
type notification struct {
	id        uint64
	tid, _    uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// errContinue, as an answer, has the kernel make the call under the agent's own restrictions. The agent can change
// the arguments first, so this is only for a call that is harmless with any.
var errContinue = errors.New("left to the kernel")

// receiveCalls yields the calls that arrive on a filter's listener, until no process has that filter.
func receiveCalls(listener int) iter.Seq[call] {
	return func(yield func(call) bool) {
		// This only saves a switch of processors for each call.
		_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
		for {
			c := call{listener: listener}
			_, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification))
			withdrawn := errors.Is(err, unix.ENOENT) && !hungUp(listener)
			if withdrawn || errors.Is(err, unix.EINTR) {
				continue
			}
			if err != nil || !yield(c) {
				return
			}
		}
	}
}

func hungUp(fd int) bool {
	fds := []unix.PollFd{{Fd: int32(fd)}}
	_, _ = unix.Poll(fds, 0)
	return fds[0].Revents&unix.POLLHUP != 0
}

func (c call) ioctl(request uintptr, arg unsafe.Pointer) (int, error) {
	return result(unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), request, uintptr(arg)))
}

// answer ends the call.
func (c call) answer(value int, err error) {
	response := struct { // struct seccomp_notif_resp
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: c.id}
	switch errno, _ := errors.AsType[unix.Errno](err); {
	case err == nil:
		response.value = int64(value)
	case errors.Is(err, errContinue):
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	default:
		response.errno = -int32(cmp.Or(errno, unix.EACCES))
	}
	_, _ = c.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // the caller may have been killed
}

// int returns argument n as the kernel reads an int.
func (c call) int(n int) int { return int(int32(c.args[n])) }

// checkWaiting returns nil if the caller still waits, so that its pid has not passed to another process.
func (c call) checkWaiting() error {
	_, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return err
}

// proc returns the path of one of the caller's files in /proc.
func (c call) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", c.tid, name) }

// procField returns the value of a "key: value" line in one of the caller's files in /proc, or "".
func (c call) procField(name, key string) string {
	text, _ := os.ReadFile(c.proc(name))
	_, rest, _ := strings.Cut(string(text), "\n"+key+":")
	value, _, _ := strings.Cut(rest, "\n")
	if c.checkWaiting() != nil {
		return ""
	}
	return strings.TrimSpace(value)
}

// read copies up to size bytes from where argument n points. It stops at the end of the caller's memory.
func (c call) read(n, size int) ([]byte, error) {
	mem, err := unix.Open(c.proc("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(mem)
	data := make([]byte, size)
	size, err = unix.Pread(mem, data, int64(c.args[n]))
	if err != nil {
		return nil, unix.EFAULT
	}
	return data[:size], c.checkWaiting()
}

// cString returns the text before the first zero byte.
func cString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}

// give adds a copy of fd to the caller's descriptors, and returns its number there. Of flags it uses O_CLOEXEC.
func (c call) give(fd, flags int) (int, error) {
	return c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&struct { // struct seccomp_notif_addfd
		id                         uint64
		_, source, _, targetsFlags uint32
	}{id: c.id, source: uint32(fd), targetsFlags: uint32(flags & unix.O_CLOEXEC)}))
}

// borrow returns a copy of one of the caller's descriptors.
func (c call) borrow(fd int) (int, error) {
	pid, err := strconv.Atoi(c.procField("status", "Tgid"))
	if err != nil {
		return -1, unix.ESRCH
	}
	copied, err := borrow(pid, fd)
	if err != nil {
		return -1, err
	}
	if err := c.checkWaiting(); err != nil {
		_ = unix.Close(copied)
		return -1, err
	}
	return copied, nil
}

// borrow returns a copy of a process's descriptor.
func borrow(pid, fd int) (int, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pidfd)
	return unix.PidfdGetfd(pidfd, fd, 0)
}

// canBorrow reports whether this host allows borrow. The default filters of Docker and Kubernetes do not.
func canBorrow() bool {
	fd, err := borrow(os.Getpid(), 2)
	return err == nil && unix.Close(fd) == nil
}
