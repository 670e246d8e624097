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

// A broker is init making a few system calls on the agent's behalf, at level
// landlock, where the right answer depends on more than a port or a path.
// It acts on its own copy of each argument, so the agent cannot change one
// after the check. It ends with init.
type broker struct {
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

// brokered is the part of the filter that hands calls to the broker.
func brokered() filter {
	ask := verdict(unix.SECCOMP_RET_USER_NOTIF)
	return slices.Concat(
		calls(unix.SYS_CONNECT, unix.SYS_LISTEN)(ask),
		calls(unix.SYS_IOCTL)(when(argument(1), whole, []uint32{unix.TIOCGPTPEER}, ask)),
		// It would shut the broker out, and programs that ask for it exit if it fails.
		calls(unix.SYS_PRCTL)(when(argument(0), whole, []uint32{unix.PR_SET_DUMPABLE}, fail(0))),
	)
}

// canBroker reports whether this host lets init reach into its children.
// Docker's default filter does not, nor does a strict Yama.
func canBroker() bool {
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
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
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

func (b *broker) ioctl(request uintptr, arg unsafe.Pointer) (int, error) {
	return result(unix.Syscall(unix.SYS_IOCTL, uintptr(b.fd), request, uintptr(arg)))
}

func (b *broker) serve() {
	defer unix.Close(b.fd) // the calls then fail, rather than wait
	for slots := make(chan struct{}, maxCalls); ; {
		var c call
		_, err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c))
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return
		}
		slots <- struct{}{}
		go func() {
			a := answer{id: c.id}
			if err := b.perform(c, &a); err != nil {
				errno, _ := errors.AsType[unix.Errno](err)
				a.value, a.errno = 0, -int32(cmp.Or(errno, unix.EACCES))
			}
			_, _ = b.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a))
			<-slots
		}()
	}
}

var tgidLine = lazy.Regexp(`(?m)^Tgid:\s*(\d+)`)

func (b *broker) perform(c call, a *answer) error {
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
	if _, err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)); err != nil {
		return err
	}
	switch c.number {
	case unix.SYS_CONNECT:
		return b.connect(fd, c)
	case unix.SYS_LISTEN:
		return b.listen(fd, int(int32(c.args[1])))
	default:
		peer, err := b.openPeer(fd, c)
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
func (b *broker) openPeer(master int, c call) (int, error) {
	flags := uintptr(c.args[2])
	openFlags := flags&(unix.O_ACCMODE|unix.O_NONBLOCK) | unix.O_NOCTTY | unix.O_CLOEXEC
	peer, err := result(unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, openFlags))
	if err != nil {
		return -1, err
	}
	defer unix.Close(peer)
	return b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&struct {
		id                         uint64
		_, source, _, targetsFlags uint32
	}{id: c.id, source: uint32(peer), targetsFlags: uint32(flags & unix.O_CLOEXEC)}))
}
