package porttunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/belay/belay/internal/base/relay"
	"github.com/belay/belay/internal/base/rpc"
)

// carry passes one local connection over a link, until both directions have ended or one has failed.
func carry(ctx context.Context, link *rpc.Conn, local *net.TCPConn) {
	id, err := callDial.Call(ctx, link, rpc.None{})
	if err != nil {
		relay.Abort(local)
		return
	}
	defer func() { _ = callClose.Notify(link, id) }()
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	defer context.AfterFunc(ctx, func() { relay.Abort(local) })()
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		if send(ctx, link, id, local) != nil {
			cut()
		}
	})
	if receive(ctx, link, id, local) != nil {
		relay.Abort(local)
		cut()
	}
}

func send(ctx context.Context, link *rpc.Conn, id streamID, local *net.TCPConn) error {
	for {
		data, err := readChunk(local)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if _, err := callWrite.Call(ctx, link, chunk{id, data}); err != nil || len(data) == 0 {
			return err
		}
	}
}

func receive(ctx context.Context, link *rpc.Conn, id streamID, local *net.TCPConn) error {
	for {
		data, err := callRead.Call(ctx, link, id)
		if err != nil {
			return err
		}
		if len(data) == 0 {
			return local.CloseWrite()
		}
		if _, err := local.Write(data); err != nil {
			return err
		}
	}
}
