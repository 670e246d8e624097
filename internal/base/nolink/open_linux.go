package nolink

import "golang.org/x/sys/unix"

func openFD(path string, flags int, mode uint32) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_NO_SYMLINKS}
	if flags&unix.O_CREAT != 0 { // openat2 refuses a mode that it would not use
		how.Mode = uint64(mode)
	}
	return unix.Openat2(unix.AT_FDCWD, path, &how)
}
