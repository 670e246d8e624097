package confine

import "golang.org/x/sys/unix"

// oldCalls are those that newer architectures have only in their "at" form.
var oldCalls = struct{ open, withMode []uint32 }{
	open:     []uint32{unix.SYS_OPEN},
	withMode: []uint32{unix.SYS_CHMOD, unix.SYS_CREAT, unix.SYS_MKNOD},
}
