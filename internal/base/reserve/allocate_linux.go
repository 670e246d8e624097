package reserve

import (
	"os"
	"syscall"
)

// allocate takes nothing from a disk that it would nearly fill.
func allocate(f *os.File, size int64) {
	var disk syscall.Statfs_t
	if syscall.Fstatfs(int(f.Fd()), &disk) == nil && int64(disk.Bavail)*disk.Bsize >= 2*size {
		_ = syscall.Fallocate(int(f.Fd()), 0, 0, size)
	}
}
