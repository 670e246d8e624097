package main

import (
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// refusals each fail one call, if the argument has all of flags.
var refusals = map[string]struct {
	call, argument, flags uint32
	errno                 unix.Errno
}{
	"userns":   {unix.SYS_CLONE, 0, unix.CLONE_NEWUSER, unix.EPERM}, // as Docker does
	"getfd":    {unix.SYS_PIDFD_GETFD, 0, 0, unix.EPERM},            // likewise
	"mount":    {unix.SYS_MOUNT, 0, 0, unix.EACCES},                 // as AppArmor does in a user namespace
	"landlock": {unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.ENOSYS},
	"listener": {unix.SYS_SECCOMP, 1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, unix.EBUSY}, // so there is no syscall proxy
}

func launch(refusal string, argv []string) error {
	r := refusals[refusal]
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 0},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: r.call, Jf: 4},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 16 + 8*r.argument},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: r.flags},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: r.flags, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(r.errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return unix.Exec(path, argv, os.Environ())
}
