package egress

import (
	"context"
	"net"
	"sync"
)

// MaxConnections is how many connections an agent may have open on one listener.
const MaxConnections = 256

// Limit makes further connections to l wait while MaxConnections are open, so
// that an agent cannot use up its keeper's descriptors.
func Limit(ctx context.Context, l *net.TCPListener) net.Listener {
	return &limited{l, ctx.Done(), make(chan struct{}, MaxConnections)}
}

type limited struct {
	*net.TCPListener
	done  <-chan struct{}
	slots chan struct{}
}

func (l *limited) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.done:
		return nil, net.ErrClosed
	}
	release := sync.OnceFunc(func() { <-l.slots })
	c, err := l.AcceptTCP()
	if err != nil {
		release()
		return nil, err
	}
	return counted{c, release}, nil
}

type counted struct {
	*net.TCPConn
	release func()
}

func (c counted) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}

func (c counted) Socket() *net.TCPConn { return c.TCPConn }
