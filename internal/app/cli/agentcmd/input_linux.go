package agentcmd

import (
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// inputWaiting reports whether a file, pipe or socket has bytes to read now. It takes none of them.
func inputWaiting(f *os.File) bool {
	fd := int(f.Fd())
	if term.IsTerminal(fd) {
		return false
	}
	waiting, err := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	return err == nil && int32(waiting) > 0
}
