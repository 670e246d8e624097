package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"testing"
	"time"
)

func pair(t *testing.T) (near, far *net.TCPConn) {
	l, port, err := Listen(0)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	near, err = net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(Loopback(port)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = near.Close() })
	far, err = l.(*net.TCPListener).AcceptTCP()
	if err != nil {
		t.Fatal(err)
	}
	return near, far
}

func TestJoinLosesNothingAcrossAPauseOrAHalfClose(t *testing.T) {
	t.Parallel()
	agent, inside := pair(t)
	server, outside := pair(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go Join(ctx, inside, outside)
	data := make([]byte, 4<<20)
	_, _ = rand.Read(data)
	go func() {
		_, _ = agent.Write(data)
		time.Sleep(bulkTime + bulkTime/4) // the kernel's copying ends at its deadline
		_, _ = agent.Write(data)
		_ = agent.CloseWrite()
	}()
	got, err := io.ReadAll(server)
	if err != nil || !bytes.Equal(got, bytes.Repeat(data, 2)) {
		t.Fatalf("%d bytes came: %v", len(got), err)
	}
	_, _ = io.WriteString(server, "thanks")
	_ = server.Close()
	if reply, err := io.ReadAll(agent); string(reply) != "thanks" || err != nil {
		t.Errorf("after its half-close the agent got %q: %v", reply, err)
	}
}
