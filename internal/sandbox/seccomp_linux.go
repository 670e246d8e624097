package sandbox

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/policies"
)

// filter is a piece of a seccomp program. Falling off its end goes on to the next.
type filter = []unix.SockFilter

// Offsets in struct seccomp_data. An argument is its low half, on the
// little-endian machines that belay supports; the kernel ignores the rest of an int.
const (
	syscallNumber = 0
	architecture  = 4
)

func argument(n uint32) uint32 { return 16 + 8*n }

func verdict(v uint32) filter { return filter{{Code: unix.BPF_RET | unix.BPF_K, K: v}} }

func fail(errno unix.Errno) filter { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when runs then if the field, masked, is one of values; unless, if it is none.
func when(field, mask uint32, values []uint32, then ...filter) filter {
	return branch(field, mask, values, true, slices.Concat(then...))
}

func unless(field, mask uint32, values []uint32, then ...filter) filter {
	return branch(field, mask, values, false, slices.Concat(then...))
}

func branch(field, mask uint32, values []uint32, onMatch bool, then filter) filter {
	f := filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field}, {Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask}}
	for i, v := range values {
		test := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: v, Jt: uint8(len(values) - 1 - i)}
		if !onMatch {
			test.Jt += uint8(len(then))
		} else if i == len(values)-1 {
			test.Jf = uint8(len(then))
		}
		f = append(f, test)
	}
	return append(f, then...)
}

const whole = ^uint32(0)

func calls(numbers ...uint32) func(...filter) filter {
	return func(then ...filter) filter { return when(syscallNumber, whole, numbers, then...) }
}

func flagged(n, flag uint32, then filter) filter {
	return when(argument(n), flag, []uint32{flag}, then)
}

func program(arch uint32, level policies.Level, abi int) filter {
	deny := fail(unix.EPERM)
	const x32 = 0x40000000
	f := slices.Concat(
		// Another ABI numbers its calls differently, and would pass every test below.
		unless(architecture, whole, []uint32{arch}, fail(unix.ENOSYS)),
		when(syscallNumber, x32, []uint32{x32}, fail(unix.ENOSYS)),
		// A filter cannot see these calls' arguments. ENOSYS sends programs to the older ones.
		calls(unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER)(fail(unix.ENOSYS)),
		calls(unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN,
			unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_SETNS, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG)(deny),
		calls(unix.SYS_CLONE, unix.SYS_UNSHARE)(flagged(0, unix.CLONE_NEWUSER, deny)),
		calls(unix.SYS_IOCTL)(when(argument(1), whole, []uint32{unix.TIOCSTI, unix.TIOCLINUX}, deny)),
	)
	if level == policies.Full {
		// Other families, such as vsock, reach past a network namespace.
		families := []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}
		f = append(f, calls(unix.SYS_SOCKET)(unless(argument(0), whole, families, fail(unix.EAFNOSUPPORT)))...)
	} else {
		f = append(f, sharedHost(abi)...)
	}
	return append(f, verdict(unix.SECCOMP_RET_ALLOW)...)
}

// sharedHost closes what namespaces would have, and Landlock does not.
func sharedHost(abi int) filter {
	deny := fail(unix.EACCES)
	const socketType = 0xf
	f := slices.Concat(
		calls(unix.SYS_SOCKET)(
			unless(argument(0), whole, []uint32{unix.AF_INET, unix.AF_INET6}, deny),
			unless(argument(1), socketType, []uint32{unix.SOCK_STREAM}, deny),
			unless(argument(2), whole, []uint32{0, unix.IPPROTO_TCP}, fail(unix.EPROTONOSUPPORT))),
		// A datagram pair could send to any named socket.
		calls(unix.SYS_SOCKETPAIR)(
			unless(argument(0), whole, []uint32{unix.AF_UNIX}, deny),
			unless(argument(1), socketType, []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}, deny)),
		// Fast Open connects without the call that Landlock checks.
		calls(unix.SYS_SENDTO, unix.SYS_SENDMMSG)(flagged(3, unix.MSG_FASTOPEN, deny)),
		calls(unix.SYS_SENDMSG)(flagged(2, unix.MSG_FASTOPEN, deny)),
		calls(unix.SYS_PRLIMIT64)(unless(argument(0), whole, []uint32{0}, deny)),
		calls(unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
			unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK)(deny),
	)
	if abi < abiTruncate {
		f = append(f, calls(unix.SYS_TRUNCATE)(deny)...)
	}
	return f
}

// enforceSeccomp filters the calling thread alone.
func enforceSeccomp(level policies.Level, abi int) error {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return errors.New("belay has no filter for " + runtime.GOARCH)
	}
	f := program(arch, level, abi)
	prog := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	_, err := result(unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&prog))))
	return err
}
