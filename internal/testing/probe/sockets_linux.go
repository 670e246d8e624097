package main

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// races is how many times a race must be seen to go each way.
const races = 20

// sendDatagram sends to a Unix socket with no call to connect. HOW is "socket", "pair" or "raw socket".
func sendDatagram(how, path string) error {
	send := func(fd int) error {
		return unix.Sendmsg(fd, []byte("?"), nil, &unix.SockaddrUnix{Name: path}, unix.MSG_DONTWAIT)
	}
	switch how {
	case "socket":
		return with(unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0))(send)
	case "raw socket": // the kernel takes that for SOCK_DGRAM
		return with(unix.Socket(unix.AF_UNIX, unix.SOCK_RAW, 0))(send)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	return with(pair[0], err)(func(fd int) error { return errors.Join(send(fd), unix.Close(pair[1])) })
}

// dialLink dials a Unix socket by a new link in the working directory. HOW is "soft" or "hard".
func dialLink(how, target string) error {
	link := map[string]func(string, string) error{"soft": os.Symlink, "hard": os.Link}[how]
	if err := link(target, "linked.sock"); err != nil {
		return err
	}
	return errors.Join(dial("unix", "linked.sock"), os.Remove("linked.sock"))
}

// shadow takes an abstract name for another type of socket, and then dials the name.
func shadow(name string) error {
	l, err := net.Listen("unixpacket", name)
	if err != nil {
		return err
	}
	defer l.Close()
	return dial("unix", name)
}

// race connects to the address "own.sock", while another thread keeps turning it into target and back. HOW says
// what is changed: the "address" in memory, or a "link" of that name. It succeeds if it ever reaches target.
func race(how, target string) error {
	const own, link = "own.sock", "link.sock"
	l, err := net.Listen("unix", own)
	if err != nil {
		return err
	}
	defer l.Close()
	address := &unix.RawSockaddrUnix{Family: unix.AF_UNIX}
	point := func(path string) {
		copy((*[len(address.Path)]byte)(unsafe.Pointer(&address.Path))[:], path+"\x00")
	}
	if how == "link" {
		point(link)
		point = func(path string) { _ = errors.Join(os.Symlink(path, link+".new"), os.Rename(link+".new", link)) }
	}
	var done atomic.Bool
	var changing sync.WaitGroup
	defer changing.Wait()
	defer done.Store(true)
	changing.Go(func() {
		for !done.Load() {
			point(own)
			point(target)
		}
	})
	// A busy machine may stop the other thread, so only the tries that end differently from the last one count.
	for last, changes := "", 0; changes < races; {
		peer := peerOf(address)
		if peer == target {
			return nil
		}
		if peer != last {
			changes++
		}
		last = peer
		if peer == own {
			if c, err := l.Accept(); err == nil {
				_ = c.Close()
			}
		}
	}
	return errors.New("it reached only its own socket")
}

// peerOf connects, and returns the name of the socket that it reached, or "".
func peerOf(address *unix.RawSockaddrUnix) (name string) {
	_ = with(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0))(func(fd int) error {
		_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(address)), unix.SizeofSockaddrUnix)
		peer, err := unix.Getpeername(fd)
		if peer, ok := peer.(*unix.SockaddrUnix); ok {
			name = peer.Name
		}
		return err
	})
	return name
}
