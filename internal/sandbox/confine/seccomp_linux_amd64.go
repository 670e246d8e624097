package confine

import "golang.org/x/sys/unix"

// oldCalls are those that newer architectures have only in their "at" form.
var oldCalls = struct{ open, link, unlink, withMode []uint32 }{
	open:     []uint32{unix.SYS_OPEN},
	link:     []uint32{unix.SYS_LINK},
	unlink:   []uint32{unix.SYS_UNLINK},
	withMode: []uint32{unix.SYS_CHMOD, unix.SYS_CREAT, unix.SYS_MKNOD},
}
