// Package relay joins connections, and serves those of a listener.
package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/wait"
)

// Join copies both ways, and passes each side's end of input on to the other. It closes both, and returns, when
// both directions have ended, one has failed, or ctx is done.
func Join(ctx context.Context, a, b net.Conn) {
	cut := func() {
		Abort(a)
		Abort(b)
	}
	defer a.Close()
	defer b.Close()
	defer context.AfterFunc(ctx, cut)()
	oneWay := func(dst, src net.Conn) {
		if pour(dst, src) != nil || CloseWrite(dst) != nil {
			cut()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { oneWay(a, b) })
	oneWay(b, a)
	other.Wait()
}

// CloseWrite ends one direction of a connection, and fails if the connection cannot do that.
func CloseWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Abort closes a connection. A TCP peer sees a reset, and so cannot take what it has read for the whole.
func Abort(c io.Closer) {
	if tcp, ok := c.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = c.Close()
}

// Serve calls handle for each connection, for at most limit at once. Further connections wait.
// When ctx is done it closes the listener, and returns once every handler has.
func Serve(ctx context.Context, l net.Listener, limit int, handle func(net.Conn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	handlers.Go(func() {
		<-ctx.Done()
		_ = l.Close()
	})
	slots := make(chan struct{}, limit)
	for ctx.Err() == nil {
		c, err := l.Accept()
		if err != nil {
			wait.Sleep(ctx, 50*time.Millisecond) // the process may be out of descriptors for now
			continue
		}
		slots <- struct{}{}
		handlers.Go(func() {
			defer func() { <-slots }()
			defer c.Close()
			handle(c)
		})
	}
}

// Loopback is 127.0.0.1 with a port.
func Loopback(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
}

// Listen listens on 127.0.0.1, on the first of the ports that is free. Zero stands for any free port.
func Listen(ports ...uint16) (l net.Listener, port uint16, err error) {
	for _, port := range ports {
		l, err = net.Listen("tcp", Loopback(port).String())
		if err == nil {
			return l, l.Addr().(*net.TCPAddr).AddrPort().Port(), nil
		}
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure.Err
	}
	return nil, 0, err
}
