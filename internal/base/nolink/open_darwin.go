package nolink

import "golang.org/x/sys/unix"

func openFD(path string, flags int, mode uint32) (int, error) {
	return unix.Open(path, flags|unix.O_NOFOLLOW_ANY, mode)
}
