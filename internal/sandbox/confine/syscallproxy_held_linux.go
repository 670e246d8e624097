package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/proc"
)

// heldSockets stands in for pidfd_getfd. The syscallProxy makes each of the agent's sockets itself, and holds a copy
// until the socket is connected or listens. It must let go then, or the agent's close would close nothing.
type heldSockets struct {
	mu      sync.Mutex
	byInode map[uint64]heldSocket
	created int
}

type heldSocket struct {
	fd int
	// seenAt is the agent's descriptor for it, as a path in /proc.
	seenAt string
}

// releaseEvery is how many sockets are made between two searches for those that the agent closed unused.
const releaseEvery = 128

// create makes the socket that a call asks for. The filter has already refused the kinds that are not allowed.
func (h *heldSockets) create(c call) (int, error) {
	fd, err := unix.Socket(c.int(0), c.int(1)|unix.SOCK_CLOEXEC, c.int(2))
	if err != nil {
		return -1, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.created++
	if h.created%releaseEvery == 0 {
		h.releaseClosedLocked()
	}
	theirs, err := c.give(fd, c.int(1))
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	h.byInode[inodeOf(fd)] = heldSocket{fd: fd, seenAt: c.proc(fmt.Sprint("fd/", theirs))}
	return theirs, nil
}

// find returns a copy of the socket in the call's first argument, or EISCONN if it has been released.
func (h *heldSockets) find(c call) (int, error) {
	inode, err := socketAt(c.proc(fmt.Sprint("fd/", c.int(0))))
	if err != nil {
		return -1, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	held, ok := h.byInode[inode]
	if !ok {
		return -1, unix.EISCONN
	}
	return unix.FcntlInt(uintptr(held.fd), unix.F_DUPFD_CLOEXEC, 0)
}

// release lets go of the socket that fd is a copy of. It does nothing if h is nil.
func (h *heldSockets) release(fd int) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop(inodeOf(fd))
}

func (h *heldSockets) drop(inode uint64) {
	if held, ok := h.byInode[inode]; ok {
		_ = unix.Close(held.fd)
		delete(h.byInode, inode)
	}
}

// releaseClosed lets go of the sockets that no process of the agent has any more.
func (h *heldSockets) releaseClosed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.releaseClosedLocked()
}

func (h *heldSockets) releaseClosedLocked() {
	var open map[uint64]string
	for inode, held := range h.byInode {
		if found, _ := socketAt(held.seenAt); found == inode {
			continue
		}
		if open == nil {
			open = socketsOfTree()
		}
		if path, ok := open[inode]; ok {
			h.byInode[inode] = heldSocket{fd: held.fd, seenAt: path}
		} else {
			h.drop(inode)
		}
	}
}

// socketsOfTree returns a path in /proc for each socket that the agent's processes have, by its inode.
func socketsOfTree() map[uint64]string {
	open := map[uint64]string{}
	tree, _ := proc.Descendants(os.Getpid())
	for _, p := range tree {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID))
		for _, path := range paths {
			if inode, err := socketAt(path); err == nil {
				open[inode] = path
			}
		}
	}
	return open
}

// socketAt returns the inode of the socket that a descriptor's path in /proc stands for.
func socketAt(path string) (inode uint64, err error) {
	target, err := os.Readlink(path)
	if err != nil {
		return 0, unix.EBADF
	}
	if _, err := fmt.Sscanf(target, "socket:[%d]", &inode); err != nil {
		return 0, unix.ENOTSOCK
	}
	return inode, nil
}

// inodeOf returns the inode of one of init's own descriptors.
func inodeOf(fd int) uint64 {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // it is open
	return st.Ino
}
