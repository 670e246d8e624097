package confine

import (
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const shmDir = "/dev/shm"

// privateShm is the agent's own /dev/shm, as far as shm_open and sem_open can tell. Its files are memfds that init
// holds by name, so they share nothing with the host's, and go when init does.
type privateShm struct {
	mu    sync.Mutex
	files map[string]int
}

// maxShmFiles bounds the names in a privateShm.
const maxShmFiles = 4096

// shmCalls selects the calls that the C library makes in /dev/shm. A filter cannot read a path, so it goes by their
// flags, which leaves nearly all other opens alone.
func shmCalls(then filter) filter {
	const (
		kind      = unix.O_NOFOLLOW | unix.O_DIRECTORY | unix.O_PATH
		creation  = unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL
		exclusive = unix.O_RDWR | unix.O_CREAT | unix.O_EXCL
	)
	open := func(flags uint32) filter {
		return slices.Concat(
			when(argument(flags), kind, []uint32{unix.O_NOFOLLOW}, then),
			when(argument(flags), creation, []uint32{exclusive}, then))
	}
	byPath := func(then ...filter) filter {
		cwd := int32(unix.AT_FDCWD)
		return when(argument(0), whole, []uint32{uint32(cwd)}, then...)
	}
	return slices.Concat(
		calls(oldCalls.open...)(open(1)),
		calls(slices.Concat(oldCalls.link, oldCalls.unlink)...)(then),
		calls(unix.SYS_OPENAT)(byPath(open(2))),
		calls(unix.SYS_LINKAT)(byPath(then)),
		calls(unix.SYS_UNLINKAT)(byPath(when(argument(2), whole, []uint32{0}, then))),
	)
}

// perform makes one of shmCalls, if its path is in /dev/shm.
func (s *privateShm) perform(c call) (int, error) {
	// An "at" call has a directory before each path.
	path, next := 0, 1
	if c.number == unix.SYS_OPENAT || c.number == unix.SYS_LINKAT || c.number == unix.SYS_UNLINKAT {
		path, next = 1, 3
	}
	name, ok := shmName(c, path)
	if !ok {
		return 0, errContinue
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case c.number == unix.SYS_UNLINKAT || slices.Contains(oldCalls.unlink, c.number):
		return 0, s.unlink(name)
	case c.number == unix.SYS_LINKAT || slices.Contains(oldCalls.link, c.number):
		second, ok := shmName(c, next)
		if !ok {
			return 0, unix.EXDEV
		}
		return 0, s.link(name, second)
	default:
		return s.open(c, name, c.int(path+1))
	}
}

// shmName returns the name in /dev/shm that argument n points to.
func shmName(c call, n int) (name string, ok bool) {
	data, err := c.read(n, len(shmDir+"/")+unix.NAME_MAX+1)
	name, ok = strings.CutPrefix(cString(data), shmDir+"/")
	return name, ok && err == nil && name != "" && len(name) <= unix.NAME_MAX && !strings.Contains(name, "/")
}

func (s *privateShm) open(c call, name string, flags int) (int, error) {
	const mustCreate = unix.O_CREAT | unix.O_EXCL
	_, exists := s.files[name]
	switch {
	case exists && flags&mustCreate == mustCreate:
		return -1, unix.EEXIST
	case !exists && flags&unix.O_CREAT == 0:
		return -1, unix.ENOENT
	case !exists:
		if err := s.add(name, newShmFile); err != nil {
			return -1, err
		}
	}
	const kept = unix.O_ACCMODE | unix.O_TRUNC | unix.O_APPEND
	// With O_NONBLOCK, a lease that the agent has taken on the file cannot make init wait.
	fd, err := unix.Open(pathOfDescriptor(s.files[name]), flags&kept|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fd)
	return c.give(fd, flags)
}

func newShmFile() (int, error) { return unix.MemfdCreate("shm", unix.MFD_CLOEXEC) }

func (s *privateShm) link(name, second string) error {
	fd, ok := s.files[name]
	if !ok {
		return unix.ENOENT
	}
	if _, ok := s.files[second]; ok {
		return unix.EEXIST
	}
	return s.add(second, func() (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) })
}

func (s *privateShm) add(name string, open func() (int, error)) error {
	if len(s.files) >= maxShmFiles {
		return unix.ENOSPC
	}
	fd, err := open()
	if err == nil {
		s.files[name] = fd
	}
	return err
}

func (s *privateShm) unlink(name string) error {
	fd, ok := s.files[name]
	if !ok {
		return unix.ENOENT
	}
	delete(s.files, name)
	return unix.Close(fd)
}
