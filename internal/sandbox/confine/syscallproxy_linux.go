package confine

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/lazy"
)

// A syscallProxy runs in init, and makes a few system calls on the agent's behalf. It is used at level
// landlock, for calls that cannot be judged by a port or a path alone. It acts on its own copy of each
// argument, so the agent cannot change one after the check. It ends with init.
type syscallProxy struct {
	fd      int
	allowed []netip.AddrPort

	mu sync.Mutex
	// own are the sockets on which the agent has listened, by inode.
	own map[uint64]listener
}

// maxCalls bounds the calls in progress. Only a blocking connect can last.
const maxCalls = 16

// call is struct seccomp_notif.
type call struct {
	id        uint64
	tid, _    uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// answer is struct seccomp_notif_resp.
type answer struct {
	id    uint64
	value int64
	errno int32
	_     uint32
}

// proxiedCalls is the part of the filter that hands calls to the syscallProxy.
func proxiedCalls() filter {
	ask := verdict(unix.SECCOMP_RET_USER_NOTIF)
	return slices.Concat(
		calls(unix.SYS_CONNECT, unix.SYS_LISTEN)(ask),
		calls(unix.SYS_IOCTL)(when(argument(1), whole, []uint32{unix.TIOCGPTPEER}, ask)),
		// This call would shut the proxy out. Programs that make it exit if it fails, so it is made to report
		// success.
		calls(unix.SYS_PRCTL)(when(argument(0), whole, []uint32{unix.PR_SET_DUMPABLE}, fail(0))),
	)
}

// canProxySyscalls reports whether this host lets init reach into its children. Docker's default filter does
// not, nor does a strict Yama.
func canProxySyscalls() bool {
	scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if err == nil && strings.TrimSpace(string(scope)) > "1" {
		return false
	}
	if _, err := listening(); err != nil {
		return false
	}
	fd, err := borrow(os.Getpid(), 2)
	if err != nil {
		return false
	}
	_ = unix.Close(fd)
	onSpareThread(func() {
		err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if err == nil {
			fd, err = install(verdict(unix.SECCOMP_RET_ALLOW), true)
		}
	})
	return err == nil && unix.Close(fd) == nil
}

// onSpareThread runs f on a thread that is then thrown away.
func onSpareThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		f()
	}()
	<-done
}

func (p *syscallProxy) ioctl(request uintptr, arg unsafe.Pointer) (int, error) {
	return result(unix.Syscall(unix.SYS_IOCTL, uintptr(p.fd), request, uintptr(arg)))
}

func (p *syscallProxy) serve() {
	defer unix.Close(p.fd) // the calls then fail, rather than wait
	slots := make(chan struct{}, maxCalls)
	for {
		var c call
		_, err := p.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c))
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return
		}
		slots <- struct{}{}
		go func() {
			a := answer{id: c.id}
			if err := p.perform(c, &a); err != nil {
				errno, _ := errors.AsType[unix.Errno](err)
				a.value = 0
				a.errno = -int32(cmp.Or(errno, unix.EACCES))
			}
			_, _ = p.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a))
			<-slots
		}()
	}
}

var tgidLine = lazy.Regexp(`(?m)^Tgid:\s*(\d+)`)

func (p *syscallProxy) perform(c call, a *answer) error {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.tid))
	match := tgidLine().FindSubmatch(status)
	if match == nil {
		return unix.ESRCH
	}
	pid, _ := strconv.Atoi(string(match[1]))
	fd, err := borrow(pid, int(int32(c.args[0])))
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// While the caller still waits, its pid has not passed to another process.
	if _, err := p.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)); err != nil {
		return err
	}
	switch c.number {
	case unix.SYS_CONNECT:
		return p.connect(fd, c)
	case unix.SYS_LISTEN:
		return p.listen(fd, int(int32(c.args[1])))
	default:
		peer, err := p.openPeer(fd, c)
		a.value = int64(peer)
		return err
	}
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

// openPeer gives the holder of a PTY's master its other side. Landlock could
// only allow all of /dev/pts, with the operator's terminals.
func (p *syscallProxy) openPeer(master int, c call) (int, error) {
	flags := uintptr(c.args[2])
	openFlags := flags&(unix.O_ACCMODE|unix.O_NONBLOCK) | unix.O_NOCTTY | unix.O_CLOEXEC
	peer, err := result(unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, openFlags))
	if err != nil {
		return -1, err
	}
	defer unix.Close(peer)
	return p.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&struct {
		id                         uint64
		_, source, _, targetsFlags uint32
	}{id: c.id, source: uint32(peer), targetsFlags: uint32(flags & unix.O_CLOEXEC)}))
}
