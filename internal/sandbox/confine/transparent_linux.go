package confine

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/sandbox/egress"
)

// acceptTimeout is how long init may take to connect the agent's socket, once the keeper wants the connection.
const acceptTimeout = 30 * time.Second

// Transparent is the keeper's side of the redirector: the way out for programs that use no proxy.
type Transparent struct {
	init       *unixsock.Channel
	nameServer net.PacketConn
	// open ends at Close.
	open context.Context
	shut context.CancelFunc
}

// newTransparent takes the redirector's keepersFiles.
func newTransparent(files []*os.File) (*Transparent, error) {
	defer files[1].Close()
	link, linkErr := unixsock.FileChannel(files[0])
	nameServer, err := net.FilePacketConn(files[1])
	open, shut := context.WithCancel(context.Background())
	return &Transparent{init: link, nameServer: nameServer, open: open, shut: shut}, errors.Join(linkErr, err)
}

// NameServer returns the socket on which the agent's DNS queries arrive.
func (t *Transparent) NameServer() net.PacketConn { return t.nameServer }

// setLoopback says which of the host's loopback ports the agent's connections are handed over for.
func (t *Transparent) setLoopback(all []netip.AddrPort) {
	_ = t.init.Send(redirectOrder{Loopback: all}) // if init is gone, so is the agent
}

// Next waits for the agent's next connection. It fails once the sandbox is closed.
func (t *Transparent) Next() (egress.Call, error) {
	for {
		var o connectionOffer
		files, err := t.init.Receive(&o)
		if err != nil {
			return egress.Call{}, err
		}
		if len(files) == 0 { // the keeper has run out of descriptors
			_ = t.init.Send(redirectOrder{ID: o.ID})
			continue
		}
		return egress.Call{
			To:       o.To,
			Blocking: o.Blocking,
			Accept:   func() (*net.TCPConn, error) { return t.accept(o.ID, files[0]) },
			Refuse: func() {
				_ = files[0].Close()
				_ = t.init.Send(redirectOrder{ID: o.ID})
			},
		}, nil
	}
}

func (t *Transparent) accept(id uint64, file *os.File) (*net.TCPConn, error) {
	l, err := net.FileListener(file)
	_ = file.Close()
	sendErr := t.init.Send(redirectOrder{ID: id, Accept: err == nil})
	if err != nil {
		return nil, err
	}
	defer l.Close()
	defer context.AfterFunc(t.open, func() { _ = l.Close() })() // init may have been killed before it connected
	listener := l.(*net.TCPListener)
	if err := errors.Join(sendErr, listener.SetDeadline(time.Now().Add(acceptTimeout))); err != nil {
		return nil, err
	}
	return listener.AcceptTCP()
}

// Close makes Next fail, and each Accept that is under way.
func (t *Transparent) Close() error {
	t.shut()
	return t.init.Close()
}
