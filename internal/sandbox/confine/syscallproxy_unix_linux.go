package confine

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/model/spec"
)

// An abstractName names a Unix socket that has no file. Each type of socket has its own set of names.
type abstractName struct {
	name       string
	socketType int
}

// connectUnix lets the agent reach the sockets in the paths that it may write, and its own abstract ones.
func (p *syscallProxy) connectUnix(c call, fd int, address []byte) error {
	name := address[familySize:]
	if len(name) == 0 {
		return unix.EINVAL
	}
	if name[0] == 0 {
		if !p.servesAbstract(abstractName{string(name), socketType(fd)}) {
			return unix.ECONNREFUSED
		}
		return connectRaw(fd, address)
	}
	path, err := c.realPath(cString(name))
	if err != nil {
		return err
	}
	if !spec.Under(path, p.socketPaths) {
		return unix.EACCES
	}
	// The agent may have put a link in that path since. This refuses one, and the connect then uses no name.
	file, err := openExact(path, 0)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	return unix.Connect(fd, &unix.SockaddrUnix{Name: pathOfDescriptor(file)})
}

// realPath resolves a path as the caller would.
func (c call) realPath(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok { // how programs get round the limit on a socket's path
		path = c.proc(rest)
	} else if !strings.HasPrefix(path, "/") {
		path = c.proc("cwd/" + path)
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return os.Readlink(pathOfDescriptor(fd))
}

func pathOfDescriptor(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// noteAbstract remembers a Unix socket of the agent's, if its name is abstract.
func (p *syscallProxy) noteAbstract(fd int) error {
	// An accepted socket shows its listener's name, and goes on showing it after another program has taken that.
	if _, err := unix.Getpeername(fd); err == nil {
		return nil
	}
	address := make([]byte, unix.SizeofSockaddrUnix)
	size := uint32(len(address))
	// unix.Getsockname would cut the name at a zero byte.
	_, err := result(unix.Syscall(unix.SYS_GETSOCKNAME,
		uintptr(fd), uintptr(unsafe.Pointer(&address[0])), uintptr(unsafe.Pointer(&size))))
	if err != nil || size <= familySize || address[familySize] != 0 {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.abstract) >= maxListeners {
		maps.DeleteFunc(p.abstract, func(_ abstractName, inode uint64) bool { return !unixSocketExists(inode) })
		if len(p.abstract) >= maxListeners {
			return unix.ENOBUFS
		}
	}
	p.abstract[abstractName{string(address[familySize:size]), socketType(fd)}] = inodeOf(fd)
	return nil
}

// servesAbstract reports whether the agent has the name now. Anyone can take it once the agent's socket is closed.
func (p *syscallProxy) servesAbstract(name abstractName) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	inode, ok := p.abstract[name]
	return ok && unixSocketExists(inode)
}

// unixSocketExists asks sock_diag. The names in /proc/net/unix are not quoted, so the agent could forge a line there.
func unixSocketExists(inode uint64) bool {
	const noCookie = ^uint64(0)
	request := struct {
		unix.NlMsghdr
		// struct unix_diag_req
		family      uint8
		_           [7]byte
		inode, show uint32
		cookie      uint64
	}{family: unix.AF_UNIX, inode: uint32(inode), cookie: noCookie}
	size := uint32(unsafe.Sizeof(request))
	request.NlMsghdr = unix.NlMsghdr{Len: size, Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	fd, err := askSockDiag(unsafe.Slice((*byte)(unsafe.Pointer(&request)), size))
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var reply unix.NlMsghdr
	_, err = unix.Read(fd, unsafe.Slice((*byte)(unsafe.Pointer(&reply)), unix.SizeofNlMsghdr))
	return err == nil && reply.Type == unix.SOCK_DIAG_BY_FAMILY
}
