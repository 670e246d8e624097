package egress

import (
	"context"
	"net"
	"net/netip"

	"github.com/belay/belay/internal/model/run"
)

// A Call is a TCP connection that the agent is making with no proxy. Exactly one of Accept and Refuse is called.
type Call struct {
	To netip.AddrPort
	// Blocking means that the caller expects to wait for the outcome. Any other caller runs an event loop, which
	// stands still until the Call is answered.
	Blocking bool
	// Accept completes the connection, and returns the keeper's end of it.
	Accept func() (*net.TCPConn, error)
	// Refuse makes it fail as if nothing listened there.
	Refuse func()
}

// Carry joins a Call to its target if the rules allow it, and returns when the connection is over.
func (g *Gate) Carry(ctx context.Context, call Call) {
	target := g.names.restore(call.To.String())
	switch {
	case ctx.Err() != nil:
		call.Refuse()
	case call.To == NameServer:
		if inside, err := call.Accept(); err == nil {
			defer inside.Close()
			g.serveDNSStream(ctx, inside)
		}
	case call.Blocking || call.To.Addr().IsLoopback(): // a dial on loopback takes no time
		g.dialThenAccept(ctx, call, target)
	case g.refusesOutright(target):
		call.Refuse()
	default:
		g.acceptThenDial(ctx, call, target)
	}
}

func (g *Gate) dialThenAccept(ctx context.Context, call Call, target string) {
	s, err := g.openStream(ctx, target)
	if err != nil {
		call.Refuse()
		return
	}
	defer s.close()
	inside, err := call.Accept()
	if err != nil {
		return
	}
	defer inside.Close()
	s.serve(ctx, inside, nil)
}

// acceptThenDial resets the agent's connection if the dial fails.
func (g *Gate) acceptThenDial(ctx context.Context, call Call, target string) {
	inside, err := call.Accept()
	if err != nil {
		return
	}
	defer inside.Close()
	s, err := g.openStream(ctx, target)
	if err != nil {
		_ = inside.SetLinger(0)
		return
	}
	defer s.close()
	s.serve(ctx, inside, nil)
}

// refusesOutright reports whether a target is refused with no lookup, and with nobody to ask. It reports the refusal.
func (g *Gate) refusesOutright(target string) bool {
	host, port := run.SplitRule(target)
	refusal, refused := g.refusal(route{target: target, host: host, port: port}, g.Network())
	if !refused || g.ask(refusal) != nil {
		return false
	}
	g.Refused(refusal)
	return true
}
