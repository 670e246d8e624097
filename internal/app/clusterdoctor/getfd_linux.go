package clusterdoctor

import (
	"os"

	"golang.org/x/sys/unix"
)

// allowsGetfd reports whether the pod's seccomp profile allows pidfd_getfd.
func allowsGetfd() bool {
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return false
	}
	defer unix.Close(self)
	copied, err := unix.PidfdGetfd(self, self, 0)
	return err == nil && unix.Close(copied) == nil
}
