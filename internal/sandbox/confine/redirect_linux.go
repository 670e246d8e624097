package confine

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/sandbox/egress"
)

// A redirector runs in init at level full, and hands the keeper the agent's TCP connections to the outside.
//
// Seccomp shows it each connect. It opens a listener on a free port, sends that to the keeper with the real
// destination, and connects the agent's socket to it. So nothing ever listens on the destination's port, and the
// agent's own servers can use any port.
//
// It enforces nothing. A call that it leaves to the kernel stays inside the network namespace.
type redirector struct {
	keeper *unixsock.Channel
	// keepersFiles go to the keeper: the other end of that connection, and the name server's socket.
	keepersFiles []int

	mu sync.Mutex
	// loopback are the host's loopback ports that the agent may reach now.
	loopback []netip.AddrPort
	// offered holds the answer to come for each listener that the keeper has been sent, by the listener's inode.
	offered map[uint64]chan bool
}

// connectionOffer is a message from the redirector to the keeper. A listener comes with it.
type connectionOffer struct {
	ID       uint64
	To       netip.AddrPort
	Blocking bool
}

// redirectOrder is a message from the keeper to the redirector: the answer to an offer, or else new loopback ports.
type redirectOrder struct {
	ID       uint64           `json:",omitempty"`
	Accept   bool             `json:",omitempty"`
	Loopback []netip.AddrPort `json:",omitempty"`
}

// maxOffers bounds the connections that wait for the keeper.
const maxOffers = 1024

// canRedirect reports whether this host lets init take its children's calls and sockets. It does not if belay itself
// runs under a seccomp listener, or if Yama forbids all tracing.
func canRedirect() bool {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if !canBorrow() || string(scope) == "3\n" {
		return false
	}
	var fd int
	var err error
	onSpareThread(func() { fd, err = installListener(verdict(unix.SECCOMP_RET_ALLOW)) })
	return err == nil && unix.Close(fd) == nil
}

func newRedirector(loopback []netip.AddrPort) (*redirector, error) {
	nameServer, err := openNameServer()
	if err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	keeper, err := unixsock.FileChannel(os.NewFile(uintptr(pair[0]), "redirector"))
	if err != nil {
		return nil, err
	}
	r := &redirector{
		keeper:       keeper,
		keepersFiles: []int{pair[1], nameServer},
		loopback:     loopback,
		offered:      map[uint64]chan bool{},
	}
	go r.obey()
	return r, nil
}

func (r *redirector) obey() {
	for {
		var order redirectOrder
		if _, err := r.keeper.Receive(&order); err != nil {
			return
		}
		r.mu.Lock()
		if order.ID == 0 {
			r.loopback = order.Loopback
		} else {
			offer(r.offered[order.ID], order.Accept)
		}
		r.mu.Unlock()
	}
}

// enforce shows the redirector the calls of this thread, and of all that it starts.
func (r *redirector) enforce(arch uint32) error {
	// The size of the address is all that a filter can see of it. It spares most calls on Unix sockets.
	sizes := []uint32{unix.SizeofSockaddrInet4, unix.SizeofSockaddrInet6, 128}
	fd, err := installListener(slices.Concat(
		when(architecture, whole, []uint32{arch},
			calls(unix.SYS_CONNECT, unix.SYS_BIND)(when(argument(2), whole, sizes, verdict(unix.SECCOMP_RET_USER_NOTIF)))),
		verdict(unix.SECCOMP_RET_ALLOW),
	))
	if err != nil {
		return err
	}
	go r.serve(fd)
	return nil
}

// installListener applies a filter to the calling thread, and returns the descriptor on which its calls arrive.
func installListener(f filter) (int, error) {
	fd, err := install(f, true)
	if !errors.Is(err, unix.EINVAL) {
		return fd, err
	}
	// Before Linux 5.19, a signal can make the agent repeat a call that init has taken.
	prog := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	return result(unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&prog))))
}

// serve returns when no process has the filter any more.
func (r *redirector) serve(listener int) {
	defer unix.Close(listener)
	var connects sync.WaitGroup
	defer connects.Wait()
	for c := range receiveCalls(listener) {
		to, ok := addressIn(c)
		switch {
		case ok && c.number == unix.SYS_BIND && to.Port() == egress.NameServer.Port():
			answerWithSocket(c, shareNameServersPort)
		case ok && c.number == unix.SYS_CONNECT && r.leadsOutside(unmapped(to)):
			connects.Go(func() { answerWithSocket(c, func(fd int) error { return r.connect(fd, to) }) })
			runtime.Gosched() // init has one processor, and would keep it while it waits for the next call
		default:
			c.answer(0, errContinue)
		}
	}
}

// answerWithSocket ends a call with what use returns for a copy of the call's socket.
func answerWithSocket(c call, use func(fd int) error) {
	fd, err := c.borrow(c.int(0))
	if err != nil {
		c.answer(0, errContinue)
		return
	}
	err = use(fd)
	_ = unix.Close(fd) // first, so that the agent's close is the last
	c.answer(0, err)
}

// shareNameServersPort lets a UDP socket be bound beside the name server.
func shareNameServersPort(fd int) error {
	if kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); kind == unix.SOCK_DGRAM {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) // if it fails, so does bind
	}
	return errContinue
}

// leadsOutside reports whether an address is for the keeper. A server of the agent's own comes before the host's.
func (r *redirector) leadsOutside(to netip.AddrPort) bool {
	addr := to.Addr()
	switch {
	case addr == netip.IPv4Unspecified():
		to = netip.AddrPortFrom(localhost, to.Port())
	case addr.IsUnspecified() || addr == egress.Interface.Addr() || to.Port() == 0:
		return false
	case !addr.IsLoopback():
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.loopback, to) {
		return false
	}
	ports, _ := listening()
	for inode, port := range ports {
		if port == to.Port() && r.offered[inode] == nil {
			return false
		}
	}
	return true
}

// connect makes the agent's call, with the keeper in the place of the destination.
func (r *redirector) connect(fd int, to netip.AddrPort) error {
	// This fails for all but TCP. A program may also repeat the call, to learn how the first one went.
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.State != unix.BPF_TCP_CLOSE {
		return errContinue
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	real := unmapped(to)
	if real.Addr().IsUnspecified() {
		real = netip.AddrPortFrom(localhost, real.Port())
	}
	listener, at, err := listenNear(real.Addr())
	if err != nil {
		return err
	}
	defer unix.Close(listener)
	if err := r.offer(listener, connectionOffer{To: real, Blocking: flags&unix.O_NONBLOCK == 0}); err != nil {
		return err
	}
	if to.Addr().Is4In6() {
		at = netip.AddrPortFrom(netip.AddrFrom16(at.Addr().As16()), at.Port())
	}
	return unix.Connect(fd, sockaddrOf(at))
}

// listenNear opens a listener on a free port. It keeps the destination's address if that is local, for getpeername.
func listenNear(addr netip.Addr) (fd int, at netip.AddrPort, err error) {
	switch {
	case addr.Is6():
		addr = netip.IPv6Loopback()
	case !addr.IsLoopback() && !egress.Interface.Contains(addr):
		addr = egress.Interface.Addr()
	}
	fd, port, err := listenTCP(netip.AddrPortFrom(addr, 0))
	if err == nil {
		// A host's default, such as BBR, may pace packets with timers, which on loopback only costs time.
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
	return fd, netip.AddrPortFrom(addr, port), err
}

// offer sends the keeper a listener, and returns nil once the keeper wants the connection.
func (r *redirector) offer(listener int, o connectionOffer) error {
	var st unix.Stat_t
	if err := unix.Fstat(listener, &st); err != nil {
		return err
	}
	o.ID = st.Ino
	accepted := make(chan bool, 1)
	r.mu.Lock()
	r.offered[o.ID] = accepted
	full := len(r.offered) > maxOffers
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.offered, o.ID)
	}()
	if full || r.keeper.Send(o, listener) != nil || !<-accepted {
		return unix.ECONNREFUSED
	}
	return nil
}

// addressIn returns the IP address that a call to connect or bind names. It cannot use call.read, because the
// files in /proc of a process that is not dumpable belong to root.
func addressIn(c call) (_ netip.AddrPort, ok bool) {
	raw := make([]byte, unix.SizeofSockaddrInet6)
	size := min(c.int(2), len(raw))
	local := []unix.Iovec{{Base: &raw[0]}}
	local[0].SetLen(size)
	n, err := unix.ProcessVMReadv(int(c.tid), local, []unix.RemoteIovec{{Base: uintptr(c.args[1]), Len: size}}, 0)
	if err != nil || n != size {
		return netip.AddrPort{}, false
	}
	port := binary.BigEndian.Uint16(raw[2:])
	switch binary.NativeEndian.Uint16(raw) {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:8])), port), true
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:24])), port), size == len(raw)
	}
	return netip.AddrPort{}, false
}

func unmapped(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

func sockaddrOf(a netip.AddrPort) unix.Sockaddr {
	if a.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	return &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
}

// listenTCP opens a listener, and returns its port.
func listenTCP(addr netip.AddrPort) (fd int, port uint16, err error) {
	family := unix.AF_INET6
	if addr.Addr().Is4() {
		family = unix.AF_INET
	}
	fd, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, 0, err
	}
	// With this option, the connections that it accepts keep no later server from the port.
	err = errors.Join(unix.Bind(fd, sockaddrOf(addr)), unix.Listen(fd, 512),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	if err != nil {
		_ = unix.Close(fd)
		return -1, 0, err
	}
	bound, err := unix.Getsockname(fd)
	switch bound := bound.(type) {
	case *unix.SockaddrInet4:
		port = uint16(bound.Port)
	case *unix.SockaddrInet6:
		port = uint16(bound.Port)
	}
	return fd, port, err
}
