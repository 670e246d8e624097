package confine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"net/netip"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxListeners bounds the sockets that the syscallProxy remembers.
const maxListeners = 4096

// familySize is the size of the field that each socket address starts with.
const familySize = 2

func (p *syscallProxy) connect(c call) error {
	fd, err := p.socket(c)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	size := c.int(2)
	if size < familySize {
		return unix.EINVAL
	}
	address, err := c.read(1, min(size, unix.SizeofSockaddrUnix))
	if err != nil || len(address) < familySize {
		return unix.EFAULT
	}
	isDatagram := socketType(fd) == unix.SOCK_DGRAM
	switch {
	case binary.NativeEndian.Uint16(address) == unix.AF_UNIX:
		err = p.connectUnix(c, fd, address)
	case socketFamily(fd) == unix.AF_NETLINK: // init may have a capability that lets it name another process
		err = unix.EACCES
	case isDatagram: // only a relaxed policy gives the agent a UDP socket, and that can send anywhere
		err = connectRaw(fd, address)
	default:
		err = p.connectTCP(fd, address)
	}
	// Any other socket may be connected again.
	if !isDatagram && (err == nil || errors.Is(err, unix.EINPROGRESS) && !wasRefused(fd)) {
		p.held.release(fd)
	}
	return err
}

func socketType(fd int) int {
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE) // the call itself will refuse what is no socket
	return kind
}

func socketFamily(fd int) int {
	family, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	return family
}

func wasRefused(fd int) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State == unix.BPF_TCP_CLOSE
}

func connectRaw(fd int, address []byte) error {
	_, err := result(unix.Syscall(unix.SYS_CONNECT,
		uintptr(fd), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address))))
	return err
}

// connectTCP lets the agent reach its proxy port, the policy's loopback ports and its own servers.
func (p *syscallProxy) connectTCP(fd int, address []byte) error {
	raw := make([]byte, unix.SizeofSockaddrInet6)
	size := copy(raw, address)
	var field []byte
	switch binary.NativeEndian.Uint16(raw) {
	case unix.AF_INET:
		field = raw[4:8]
	case unix.AF_INET6:
		field = raw[8:24]
	}
	addr, _ := netip.AddrFromSlice(field)
	// The kernel would choose an address for "any" by how the socket is bound.
	addr = addr.Unmap()
	if addr.IsUnspecified() {
		if addr.Is4() {
			addr = localhost
		} else {
			addr = netip.IPv6Loopback()
		}
		copy(field[len(field)-addr.BitLen()/8:], addr.AsSlice())
	}
	if !addr.IsLoopback() {
		return unix.EACCES
	}
	to := netip.AddrPortFrom(addr, binary.BigEndian.Uint16(raw[2:]))
	if !p.allows(to) {
		if err := p.serves(to); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint16(raw[2:], divertedPort(p.diversions, to))
	return connectRaw(fd, raw[:size])
}

// serves returns nil if the agent listens at the address, and nobody else does on its port.
func (p *syscallProxy) serves(to netip.AddrPort) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	ports, err := listening()
	if err != nil {
		return unix.EACCES
	}
	err = unix.ECONNREFUSED
	for inode, port := range ports {
		if l, own := p.own[inode]; port == to.Port() && !own {
			return unix.EACCES
		} else if port == to.Port() && l.accepts(to.Addr()) {
			err = nil
		}
	}
	return err
}

// listener is where one of the agent's sockets listens.
type listener struct {
	addr   netip.Addr
	v6Only bool
}

func (l listener) accepts(to netip.Addr) bool {
	return l.addr == to || l.addr.IsUnspecified() && (l.addr.Is4() == to.Is4() || l.addr.Is6() && !l.v6Only)
}

// listen notes a server as the agent's own. Listening is never refused, so the kernel can be left to do it.
func (p *syscallProxy) listen(c call) error {
	fd, err := p.socket(c)
	if err != nil {
		return errContinue
	}
	defer unix.Close(fd)
	if socketFamily(fd) == unix.AF_UNIX {
		p.held.release(fd)
		return cmp.Or(p.noteAbstract(fd), errContinue) // so that clients see the server's own pid
	}
	if err := p.listenTCP(fd, c.int(1)); err != nil {
		return err
	}
	p.held.release(fd)
	return nil
}

func (p *syscallProxy) listenTCP(fd, backlog int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.own) >= maxListeners {
		ports, _ := listening()
		maps.DeleteFunc(p.own, func(inode uint64, _ listener) bool { return ports[inode] == 0 })
		if len(p.own) >= maxListeners {
			return unix.ENOBUFS
		}
	}
	if err := unix.Listen(fd, backlog); err != nil {
		return err
	}
	bound, err := unix.Getsockname(fd)
	switch bound := bound.(type) {
	case *unix.SockaddrInet4:
		p.own[inodeOf(fd)] = listener{addr: netip.AddrFrom4(bound.Addr)}
	case *unix.SockaddrInet6:
		only, _ := unix.GetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY)
		p.own[inodeOf(fd)] = listener{netip.AddrFrom16(bound.Addr).Unmap(), only != 0}
	}
	return err
}

var errNoTCPDiag = errors.New("this kernel does not list TCP sockets")

// askSockDiag sends a request, and returns the socket on which the kernel replies.
func askSockDiag(request []byte) (int, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return -1, err
	}
	if _, err := unix.Write(fd, request); err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// listening returns the port of each listening TCP socket, by its inode. It asks
// sock_diag, because /proc/net/tcp takes milliseconds to walk every connection's bucket.
func listening() (map[uint64]uint16, error) {
	// struct inet_diag_req, the older request, covers both families at once.
	var request struct {
		unix.NlMsghdr
		_         [52]byte
		states, _ uint32
	}
	const getTCPSockets, portAt, inodeAt = 18, 4, 68
	request.NlMsghdr = unix.NlMsghdr{
		Len:   uint32(unsafe.Sizeof(request)),
		Type:  getTCPSockets,
		Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	}
	request.states = 1 << unix.BPF_TCP_LISTEN
	fd, err := askSockDiag(unsafe.Slice((*byte)(unsafe.Pointer(&request)), request.Len))
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	ports := map[uint64]uint16{}
	buffer := make([]byte, 32<<10)
	for {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			switch {
			case m.Header.Type == unix.NLMSG_DONE && binary.NativeEndian.Uint32(m.Data) == 0:
				return ports, nil
			case m.Header.Type != getTCPSockets:
				return nil, errNoTCPDiag
			}
			ports[uint64(binary.NativeEndian.Uint32(m.Data[inodeAt:]))] = binary.BigEndian.Uint16(m.Data[portAt:])
		}
	}
}
