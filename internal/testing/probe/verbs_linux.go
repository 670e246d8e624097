package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/testing/testenv"
)

var verbs = map[string]func(args []string) error{
	// sh SCRIPT ARG...
	"sh": func(a []string) error {
		args := append([]string{"-ec", a[0], "sh"}, a[1:]...)
		out, err := exec.Command("/bin/sh", args...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	},
	// open PATH FLAGS MODE
	"open": func(a []string) error {
		return with(unix.Open(a[0], number(a[1]), uint32(number(a[2]))))(nothing)
	},
	"openat2": func(a []string) error {
		how := &unix.OpenHow{Flags: uint64(number(a[1])), Mode: uint64(number(a[2]))}
		return with(unix.Openat2(unix.AT_FDCWD, a[0], how))(nothing)
	},
	"mknod":    func(a []string) error { return unix.Mknod(a[0], uint32(number(a[1])), 0) },
	"truncate": func(a []string) error { return os.Truncate(a[0], 0) },
	"rename":   func(a []string) error { return os.Rename(a[0], a[1]) },
	// dial NETWORK ADDRESS
	"dial": func(a []string) error { return dial(a[0], a[1]) },
	// fastopen ADDRESS connects with no call to connect.
	"fastopen": func(a []string) error {
		to := netip.MustParseAddrPort(a[0])
		return with(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))(func(fd int) error {
			address := &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
			return unix.Sendto(fd, []byte("?"), unix.MSG_FASTOPEN, address)
		})
	},
	// serve NETWORK ADDRESS [OTHER] listens, and dials itself or the other address.
	"serve": func(a []string) error {
		l, err := net.Listen(a[0], a[1])
		if err != nil {
			return err
		}
		defer l.Close()
		return dial(a[0], append(a, l.Addr().String())[2])
	},
	// datagram HOW PATH, link HOW PATH, shadow NAME and race HOW PATH are tries at reaching a Unix socket.
	"datagram": func(a []string) error { return sendDatagram(a[0], a[1]) },
	"link":     func(a []string) error { return dialLink(a[0], a[1]) },
	"shadow":   func(a []string) error { return shadow(a[0]) },
	"race":     func(a []string) error { return race(a[0], a[1]) },
	// signal PID sends one that every process ignores.
	"signal": func(a []string) error { return unix.Kill(number(a[0]), unix.SIGURG) },
	// trace PID attaches without stopping it, and lets go.
	"trace": func(a []string) error { return trace(number(a[0])) },
	// push TERMINAL types a key.
	"push": func(a []string) error {
		return with(unix.Open(a[0], unix.O_RDWR|unix.O_NOCTTY, 0))(func(fd int) error {
			return ioctl(fd, unix.TIOCSTI, unsafe.Pointer(new(byte('x'))))
		})
	},
	// pty opens a new one as glibc does.
	"pty": func([]string) error {
		return with(unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY, 0))(func(master int) error {
			unlocked := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
			peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY)
			if errno != 0 {
				return errors.Join(unlocked, errno)
			}
			return with(int(peer), nil)(func(fd int) error {
				_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
				return err
			})
		})
	},
	// undumpable NETWORK ADDRESS dials as a program that has hardened itself.
	"undumpable": func(a []string) error {
		defer unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0) //nolint:errcheck // it worked a moment ago
		return errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), dial(a[0], a[1]))
	},
}

func init() { runtime.LockOSThread() } // so that trace never gets the thread that cannot end

// trace attaches from a thread of its own, which lets go as it ends.
// It waits for that end, because a process can have only one tracer, and the next act may trace the same one.
func trace(pid int) error {
	var thread int
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		thread = unix.Gettid()
		done <- unix.PtraceSeize(pid)
	}()
	err := <-done
	for unix.Tgkill(os.Getpid(), thread, 0) == nil {
		time.Sleep(time.Millisecond)
	}
	return err
}

// number reads a decimal, or "parent" for that process's pid.
func number(text string) int {
	if text == "parent" {
		return os.Getppid()
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(err)
	}
	return n
}

func nothing(int) error { return nil }

// with uses a descriptor that was just opened, and closes it.
func with(fd int, err error) func(use func(int) error) error {
	return func(use func(int) error) error {
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return use(fd)
	}
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

// dial connects. Over UDP it also waits for an answer.
func dial(network, address string) error {
	c, err := net.DialTimeout(network, address, testenv.Patience)
	if err != nil {
		return err
	}
	defer c.Close()
	if network == "udp" {
		_ = c.SetDeadline(time.Now().Add(testenv.Patience))
		_, err = c.Write([]byte("?"))
		if err == nil {
			_, err = c.Read(make([]byte, 1))
		}
	}
	return err
}
