package sandbox

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxListeners bounds the sockets that the broker remembers.
const maxListeners = 4096

// connect lets the agent reach its door, the policy's loopback ports and its own servers.
func (b *broker) connect(fd int, c call) error {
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
	if addr = addr.Unmap(); addr.IsUnspecified() {
		addr = map[bool]netip.Addr{true: localhost, false: netip.IPv6Loopback()}[addr.Is4()]
		copy(field[len(field)-addr.BitLen()/8:], addr.AsSlice())
	}
	if !addr.IsLoopback() {
		return unix.EACCES
	}
	if to := netip.AddrPortFrom(addr, binary.BigEndian.Uint16(raw[2:])); !slices.Contains(b.allowed, to) {
		if err := b.serves(to); err != nil {
			return err
		}
	}
	_, err = result(unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&raw[0])), uintptr(size)))
	return err
}

// serves returns nil if the agent listens at the address, and nobody else does on its port.
func (b *broker) serves(to netip.AddrPort) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	ports, err := listening()
	if err != nil {
		return unix.EACCES
	}
	err = unix.ECONNREFUSED
	for inode, port := range ports {
		if l, own := b.own[inode]; port == to.Port() && !own {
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

func (b *broker) listen(fd, backlog int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.own) >= maxListeners {
		ports, _ := listening()
		if maps.DeleteFunc(b.own, func(inode uint64, _ listener) bool { return ports[inode] == 0 }); len(b.own) >= maxListeners {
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
		b.own[st.Ino] = listener{addr: netip.AddrFrom4(bound.Addr)}
	case *unix.SockaddrInet6:
		only, _ := unix.GetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY)
		b.own[st.Ino] = listener{netip.AddrFrom16(bound.Addr).Unmap(), only != 0}
	}
	return err
}

// listening returns the port of each listening TCP socket, by its inode.
func listening() (map[uint64]uint16, error) {
	ports := map[uint64]uint16{}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		f, err := os.Open(table)
		if errors.Is(err, fs.ErrNotExist) {
			continue // a kernel with no IPv6
		} else if err != nil {
			return nil, err
		}
		lines := bufio.NewScanner(f)
		for lines.Scan(); lines.Scan(); {
			fields := strings.Fields(lines.Text())
			if len(fields) < 10 || fields[3] != "0A" {
				break // the listeners come first
			}
			_, hex, _ := strings.Cut(fields[1], ":")
			port, _ := strconv.ParseUint(hex, 16, 16)
			inode, _ := strconv.ParseUint(fields[9], 10, 64)
			ports[inode] = uint16(port)
		}
		if err := errors.Join(lines.Err(), f.Close()); err != nil {
			return nil, err
		}
	}
	return ports, nil
}
