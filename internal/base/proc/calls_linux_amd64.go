package proc

import "golang.org/x/sys/unix"

// modern returns the system call that has succeeded an older one.
func modern(call uint64) uint64 {
	switch call {
	case unix.SYS_POLL:
		return unix.SYS_PPOLL
	case unix.SYS_SELECT:
		return unix.SYS_PSELECT6
	case unix.SYS_EPOLL_WAIT:
		return unix.SYS_EPOLL_PWAIT
	}
	return call
}
