package confine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxListeners bounds the sockets that the syscallProxy remembers.
const maxListeners = 4096

// connect lets the agent reach its proxy port, the policy's loopback ports and its own servers.
func (p *syscallProxy) connect(fd int, c call) error {
	mem, err := os.Open(fmt.Sprintf("/proc/%d/mem", c.tid))
	if err != nil {
		return err
	}
	defer mem.Close()
	raw := make([]byte, unix.SizeofSockaddrInet6)
	size := min(uint32(c.args[2]), unix.SizeofSockaddrInet6)
	if _, err := mem.ReadAt(raw[:size], int64(c.args[1])); err != nil {
		return unix.EFAULT
	}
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
	if !slices.Contains(p.allowed, to) {
		if err := p.serves(to); err != nil {
			return err
		}
	}
	_, err = result(unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&raw[0])), uintptr(size)))
	return err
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

func (p *syscallProxy) listen(fd, backlog int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.own) >= maxListeners {
		ports, _ := listening()
		maps.DeleteFunc(p.own, func(inode uint64, _ listener) bool { return ports[inode] == 0 })
		if len(p.own) >= maxListeners {
			return unix.ENOBUFS
		}
	}
	var st unix.Stat_t
	if err := errors.Join(unix.Fstat(fd, &st), unix.Listen(fd, backlog)); err != nil {
		return err
	}
	bound, err := unix.Getsockname(fd)
	switch bound := bound.(type) {
	case *unix.SockaddrInet4:
		p.own[st.Ino] = listener{addr: netip.AddrFrom4(bound.Addr)}
	case *unix.SockaddrInet6:
		only, _ := unix.GetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY)
		p.own[st.Ino] = listener{netip.AddrFrom16(bound.Addr).Unmap(), only != 0}
	}
	return err
}

// listening returns the port of each listening TCP socket, by its inode. It asks
// sock_diag, because /proc/net/tcp takes milliseconds to walk every connection's bucket.
func listening() (map[uint64]uint16, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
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
	if _, err := unix.Write(fd, unsafe.Slice((*byte)(unsafe.Pointer(&request)), request.Len)); err != nil {
		return nil, err
	}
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
				return nil, errors.New("this kernel does not list TCP sockets")
			}
			ports[uint64(binary.NativeEndian.Uint32(m.Data[inodeAt:]))] = binary.BigEndian.Uint16(m.Data[portAt:])
		}
	}
}
