package confine

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/hostrules"
)

// A syscallProxy runs in init, and makes a few system calls on the agent's behalf. It is used at level
// landlock, for calls that cannot be judged by a port or a path alone. It acts on its own copy of each
// argument, so the agent cannot change one after the check. It ends with init.
type syscallProxy struct {
	allowed    []netip.AddrPort
	diversions []diversion
	// socketPaths hold the Unix sockets that the agent may connect to.
	socketPaths []string
	// held is set on a host that refuses pidfd_getfd.
	held *heldSockets
	// shm is nil if the agent has the host's /dev/shm.
	shm *privateShm
	// connecting has an entry for each connect in progress.
	connecting chan struct{}

	mu sync.Mutex
	// own are the TCP sockets on which the agent has listened, by inode.
	own map[uint64]listener
	// abstract has the inode of each abstract Unix socket on which the agent has listened.
	abstract map[abstractName]uint64
}

// maxConnects bounds the connects in progress. They are the only calls that can block, each on a thread.
const maxConnects = 64

// newSyscallProxy returns nil if this host cannot have one.
func newSyscallProxy(s *setup, door uint16) *syscallProxy {
	if checkSyscallProxy() != nil {
		return nil
	}
	p := &syscallProxy{
		allowed:     append(slices.Clip(s.Loopback), netip.AddrPortFrom(localhost, door)),
		diversions:  s.Diversions,
		socketPaths: s.writablePaths(),
		connecting:  make(chan struct{}, maxConnects),
		own:         map[uint64]listener{},
		abstract:    map[abstractName]uint64{},
	}
	if !canBorrow() {
		p.held = &heldSockets{byInode: map[uint64]heldSocket{}}
	}
	if !slices.Contains(p.socketPaths, shmDir) {
		p.shm = &privateShm{files: map[string]int{}}
	}
	return p
}

// checkSyscallProxy returns why this host does not let init act for its children, or nil.
func checkSyscallProxy() error {
	if cause, refused := (hostrules.Host{Files: os.DirFS("/")}).RefusesTracing(); refused {
		return errors.New(cause.What)
	}
	_, err := listening()
	if err != nil {
		return errNoTCPDiag
	}
	var fd int
	onSpareThread(func() {
		err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if err == nil {
			fd, err = install(verdict(unix.SECCOMP_RET_ALLOW), true)
		}
	})
	if err != nil {
		return fmt.Errorf("this host refuses a seccomp listener (%w)", err)
	}
	return unix.Close(fd)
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

// filter is the part of the agent's filter that hands calls to the syscallProxy.
func (p *syscallProxy) filter() filter {
	ask := verdict(unix.SECCOMP_RET_USER_NOTIF)
	f := slices.Concat(
		calls(unix.SYS_CONNECT, unix.SYS_LISTEN)(ask),
		calls(unix.SYS_IOCTL)(when(argument(1), whole, []uint32{unix.TIOCGPTPEER}, ask)),
		// This call would shut the proxy out. Programs that make it exit if it fails, so it is made to report
		// success.
		calls(unix.SYS_PRCTL)(when(argument(0), whole, []uint32{unix.PR_SET_DUMPABLE}, fail(0))),
	)
	if p.held != nil {
		f = append(f, calls(unix.SYS_SOCKET, unix.SYS_BIND)(ask)...)
	}
	if p.shm != nil {
		f = append(f, shmCalls(ask)...)
	}
	return f
}

// serve answers the calls that arrive on a filter's listener, until no process has that filter.
func (p *syscallProxy) serve(listener int) {
	defer unix.Close(listener) // the calls then fail, rather than wait
	var connects sync.WaitGroup
	defer connects.Wait()
	for c := range receiveCalls(listener) {
		if c.number != unix.SYS_CONNECT {
			c.answer(p.perform(c))
			continue
		}
		connects.Go(func() {
			p.connecting <- struct{}{}
			c.answer(0, p.connect(c))
			<-p.connecting
		})
		runtime.Gosched() // init has one processor, and would keep it while it waits for the next call
	}
}

// perform makes a call that cannot block.
func (p *syscallProxy) perform(c call) (int, error) {
	switch c.number {
	case unix.SYS_LISTEN:
		return 0, p.listen(c)
	case unix.SYS_IOCTL:
		return p.openPeer(c)
	case unix.SYS_SOCKET:
		return p.held.create(c)
	case unix.SYS_BIND:
		p.held.releaseClosed() // one of those may have the address
		return 0, errContinue
	default:
		return p.shm.perform(c)
	}
}

// socket returns init's own copy of the socket in the call's first argument.
func (p *syscallProxy) socket(c call) (int, error) {
	if p.held != nil {
		return p.held.find(c)
	}
	return c.borrow(c.int(0))
}

// openPeer gives the holder of a PTY's master its other side. Landlock could
// only allow all of /dev/pts, with the operator's terminals.
func (p *syscallProxy) openPeer(c call) (int, error) {
	open := peerOfMaster
	if p.held != nil {
		open = peerByNumber
	}
	peer, err := open(c, c.int(2)&(unix.O_ACCMODE|unix.O_NONBLOCK)|unix.O_NOCTTY|unix.O_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(peer)
	return c.give(peer, c.int(2))
}

func peerOfMaster(c call, flags int) (int, error) {
	master, err := c.borrow(c.int(0))
	if err != nil {
		return -1, err
	}
	defer unix.Close(master)
	return result(unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, uintptr(flags)))
}

// peerByNumber needs no copy of the master.
func peerByNumber(c call, flags int) (int, error) {
	info := fmt.Sprint("fdinfo/", c.int(0))
	number := c.procField(info, "tty-index")
	if number == "" {
		return -1, unix.ENOTTY
	}
	peer, err := unix.Open("/dev/pts/"+number, flags, 0)
	if err != nil {
		return -1, err
	}
	// The agent could have closed its master, and the number gone to another terminal. It cannot move again now.
	if c.procField(info, "tty-index") != number {
		_ = unix.Close(peer)
		return -1, unix.EIO
	}
	return peer, nil
}
