package door

import (
	"context"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/internal/sandbox/egress"
)

// maxTransparent is how many connections with no proxy an agent may have open. More are refused and cannot wait, since
// waiting would stop the event loop that could close one.
const maxTransparent = 1024

// Transparent brings the DNS queries and the connections of programs that use no proxy.
type Transparent interface {
	NameServer() net.PacketConn
	// Next waits for a connection. It fails after Close.
	Next() (egress.Call, error)
	Close() error
}

// serveTransparent returns when life is done, and every connection is over.
func (d *Door) serveTransparent(life context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	defer context.AfterFunc(life, func() { _ = d.transparent.Close() })()
	parts.Go(func() { d.gate.ServeDNS(life, d.transparent.NameServer()) })
	open := semaphore.NewWeighted(maxTransparent)
	for {
		call, err := d.transparent.Next()
		if err != nil {
			return
		}
		if !open.TryAcquire(1) {
			call.Refuse()
			continue
		}
		parts.Go(func() {
			defer open.Release(1)
			d.gate.Carry(d.open, call)
		})
	}
}
