package confine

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

// when runs then if the masked field is one of values.
func when(field, mask uint32, values []uint32, then ...filter) filter {
	return branch(field, mask, values, true, slices.Concat(then...))
}

// unless runs then if the masked field is none of values.
func unless(field, mask uint32, values []uint32, then ...filter) filter {
	return branch(field, mask, values, false, slices.Concat(then...))
}

func branch(field, mask uint32, values []uint32, onMatch bool, then filter) filter {
	f := filter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask},
	}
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

// calls returns a function that applies a filter to these system calls only.
func calls(numbers ...uint32) func(...filter) filter {
	if len(numbers) == 0 {
		return func(...filter) filter { return nil }
	}
	return func(then ...filter) filter { return when(syscallNumber, whole, numbers, then...) }
}

// flagged runs then if argument n has the flag set.
func flagged(n, flag uint32, then filter) filter {
	return when(argument(n), flag, []uint32{flag}, then)
}

// program returns the whole filter for the agent.
func (c *initState) program(arch uint32) filter {
	deny := fail(unix.EPERM)
	const x32 = 0x40000000
	f := slices.Concat(
		// Another ABI numbers its calls differently, and would pass every test below.
		unless(architecture, whole, []uint32{arch}, fail(unix.ENOSYS)),
		when(syscallNumber, x32, []uint32{x32}, fail(unix.ENOSYS)),
		// A filter cannot see these calls' arguments. ENOSYS sends programs to the older ones.
		calls(unix.SYS_CLONE3,
			unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER)(fail(unix.ENOSYS)),
		calls(unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN,
			unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_SETNS, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG)(deny),
		calls(unix.SYS_CLONE, unix.SYS_UNSHARE)(flagged(0, unix.CLONE_NEWUSER, deny)),
		calls(unix.SYS_IOCTL)(when(argument(1), whole, []uint32{unix.TIOCSTI, unix.TIOCLINUX}, deny)),
	)
	if c.Level == policies.Full {
		// Other families, such as vsock, reach past a network namespace.
		families := []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}
		f = append(f, calls(unix.SYS_SOCKET)(unless(argument(0), whole, families, fail(unix.EAFNOSUPPORT)))...)
	} else {
		f = append(f, sharedHost(c.ipc)...)
	}
	if c.Level == policies.Landlock && c.report.LandlockABI < abiTruncate {
		f = append(f, noTruncation()...)
	}
	if c.Root {
		f = append(f, noSetID()...)
	}
	if c.proxy != nil {
		f = append(f, c.proxy.filter()...)
	}
	return append(f, verdict(unix.SECCOMP_RET_ALLOW)...)
}

// sharedHost is the filter for a sandbox without namespaces. It blocks what namespaces would isolate and
// Landlock does not.
func sharedHost(allowed ipc) filter {
	deny := fail(unix.EACCES)
	f := slices.Concat(
		socketKinds(allowed),
		// Fast Open connects without the call that Landlock checks.
		calls(unix.SYS_SENDTO, unix.SYS_SENDMMSG)(flagged(3, unix.MSG_FASTOPEN, deny)),
		calls(unix.SYS_SENDMSG)(flagged(2, unix.MSG_FASTOPEN, deny)),
		calls(unix.SYS_PRLIMIT64)(unless(argument(0), whole, []uint32{0}, deny)),
		calls(unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK)(deny),
	)
	if allowed.relaxed {
		return f
	}
	return append(f, calls(unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
		unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL)(deny)...)
}

// socketKinds refuses the sockets that could reach the host's.
func socketKinds(allowed ipc) filter {
	deny := fail(unix.EACCES)
	onlyTypes := func(types []uint32) filter {
		const socketType = 0xf
		return unless(argument(1), socketType, types, deny)
	}
	families := []uint32{unix.AF_INET, unix.AF_INET6}
	internetTypes, protocols := []uint32{unix.SOCK_STREAM}, []uint32{0, unix.IPPROTO_TCP}
	if allowed.relaxed {
		internetTypes = append(internetTypes, unix.SOCK_DGRAM)
		protocols = append(protocols, unix.IPPROTO_UDP)
	}
	internet := when(argument(0), whole, families,
		onlyTypes(internetTypes), unless(argument(2), whole, protocols, fail(unix.EPROTONOSUPPORT)))
	if allowed.streams {
		families = append(families, unix.AF_UNIX)
	}
	unixTypes := []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}
	if allowed.datagrams { // even one of a pair could send to any named socket
		unixTypes = append(unixTypes, unix.SOCK_DGRAM)
	}
	return slices.Concat(
		calls(unix.SYS_SOCKET)(
			// Dev servers list the host's addresses. With no capability, that is all that this socket can do.
			when(argument(0), whole, []uint32{unix.AF_NETLINK},
				when(argument(2), whole, []uint32{unix.NETLINK_ROUTE}, verdict(unix.SECCOMP_RET_ALLOW))),
			unless(argument(0), whole, families, deny),
			internet,
			when(argument(0), whole, []uint32{unix.AF_UNIX}, onlyTypes(unixTypes))),
		calls(unix.SYS_SOCKETPAIR)(unless(argument(0), whole, []uint32{unix.AF_UNIX}, deny), onlyTypes(unixTypes)),
	)
}

// opens applies a test to each call that opens a file, given which argument holds the flags.
func opens(test func(flags uint32) filter) filter {
	return slices.Concat(calls(oldCalls.open...)(test(1)), calls(unix.SYS_OPENAT)(test(2)),
		calls(unix.SYS_OPENAT2)(fail(unix.ENOSYS))) // a filter cannot see its flags
}

// noTruncation closes the ways to empty a file without opening it for writing, which early Landlock misses.
func noTruncation() filter {
	deny := fail(unix.EACCES)
	return append(calls(unix.SYS_TRUNCATE)(deny), opens(func(flags uint32) filter {
		return when(argument(flags), unix.O_TRUNC|unix.O_ACCMODE, []uint32{unix.O_TRUNC, unix.O_TRUNC | unix.O_ACCMODE}, deny)
	})...)
}

// noSetID keeps an agent whose files belong to root from creating a setuid or setgid file.
func noSetID() filter {
	mode := func(n uint32) filter {
		return unless(argument(n), unix.S_ISUID|unix.S_ISGID, []uint32{0}, fail(unix.EPERM))
	}
	const creates = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
	return slices.Concat(
		calls(append(oldCalls.withMode, unix.SYS_FCHMOD)...)(mode(1)),
		calls(unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_MKNODAT)(mode(2)),
		opens(func(flags uint32) filter { return unless(argument(flags), creates, []uint32{0}, mode(flags+1)) }),
	)
}

// enforceSeccomp filters the calling thread alone.
func (c *initState) enforceSeccomp() error {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return errors.New("belay has no filter for " + runtime.GOARCH)
	}
	fd, err := install(c.program(arch), c.proxy != nil)
	if err == nil && c.proxy != nil {
		go c.proxy.serve(fd)
	}
	if err == nil && c.redirector != nil {
		err = c.redirector.enforce(arch)
	}
	return err
}

// install applies a filter to the calling thread. If proxied is set, it returns the descriptor on which the
// syscallProxy receives calls.
func install(f filter, proxied bool) (int, error) {
	var flags uintptr
	if proxied {
		// Once the proxy has a call, a signal must not make the agent repeat it.
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	prog := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	return result(unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&prog))))
}
