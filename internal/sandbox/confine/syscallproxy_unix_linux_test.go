package confine

import (
	"crypto/rand"
	"net"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyAListenerMakesAnAbstractNameTheAgentsOwn(t *testing.T) {
	name := "belay-test-" + rand.Text()
	p := &syscallProxy{abstract: map[abstractName]uint64{}}
	listens := func(socket syscall.Conn) {
		raw, _ := socket.SyscallConn()
		_ = raw.Control(func(fd uintptr) { _ = p.noteAbstract(int(fd)) })
	}
	isOwn := func() bool { return p.servesAbstract(abstractName{"\x00" + name, unix.SOCK_STREAM}) }

	l, err := net.Listen("unix", "@"+name)
	if err != nil {
		t.Fatal(err)
	}
	listens(l.(syscall.Conn))
	if !isOwn() {
		t.Fatal("the agent cannot reach its own listener")
	}
	client, err := net.Dial("unix", "@"+name)
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()
	_, _ = client.Close(), l.Close()
	listens(accepted.(syscall.Conn))
	if isOwn() {
		t.Error("the name is free for any program, and still counts as the agent's")
	}
}
