package confine

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/policies"
)

// Why an agent's port cannot be reached.
var (
	ErrNoServer = errors.New("nothing in the sandbox listens on it, at a loopback address")
	ErrNotOwn   = errors.New("a program outside the sandbox listens on it")
)

// ownSockets remembers which sockets the sandbox's processes were last seen to hold.
type ownSockets struct {
	mu   sync.Mutex
	held map[string]bool
}

// split sorts listeners by whether a process below init holds them. It looks again if one is new to it.
func (o *ownSockets) split(init int, all []proc.Listener) (own, foreign []netip.Addr, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if slices.ContainsFunc(all, func(l proc.Listener) bool { return !o.held[l.Socket] }) {
		o.held, err = proc.SocketsBelow(init)
	}
	for _, l := range all {
		if o.held[l.Socket] {
			own = append(own, l.Addr.Addr())
		} else {
			foreign = append(foreign, l.Addr.Addr())
		}
	}
	return own, foreign, err
}

// Servers returns the loopback addresses at which the sandbox's own processes, and no others, listen on a port.
// Below level full the host's servers share those addresses, and at level full the keeper's own listeners do.
func (b *Sandbox) Servers(port uint16) ([]netip.Addr, error) {
	all, err := proc.Listeners(b.Tree.Init.PID, port)
	if err != nil {
		return nil, err
	}
	own, foreign, err := b.sockets.split(b.Tree.Init.PID, all)
	reachable := ownAddresses(own, foreign)
	switch {
	case err != nil:
		return nil, err
	case len(reachable) > 0:
		return reachable, nil
	case len(foreign) > 0:
		return nil, ErrNotOwn
	}
	return nil, ErrNoServer
}

// ownAddresses returns the loopback addresses that lead to a listener in own, and cannot lead to one in foreign.
func ownAddresses(own, foreign []netip.Addr) (reachable []netip.Addr) {
	for _, bound := range own {
		targets := []netip.Addr{bound}
		switch bound {
		case netip.IPv4Unspecified():
			targets = []netip.Addr{localhost}
		case netip.IPv6Unspecified():
			targets = []netip.Addr{localhost, netip.IPv6Loopback()}
		}
		for _, to := range targets {
			// The kernel prefers a listener on the very address to one on any address.
			rival := func(other netip.Addr) bool { return other == to || other.IsUnspecified() && to != bound }
			if to.IsLoopback() && !slices.ContainsFunc(foreign, rival) {
				reachable = append(reachable, to)
			}
		}
	}
	slices.SortFunc(reachable, netip.Addr.Compare)
	return slices.Compact(reachable)
}

// Dial connects to one of the Servers on a port. Call it only after Start.
func (b *Sandbox) Dial(ctx context.Context, port uint16) (c *net.TCPConn, err error) {
	addrs, err := b.Servers(port)
	for _, addr := range addrs {
		c, err = b.dialInside(ctx, netip.AddrPortFrom(addr, port))
		if err != nil {
			continue
		}
		if b.Report.Level == policies.Full {
			return c, nil
		}
		// Another program of the host may have taken the port since the first look.
		if now, _ := b.Servers(port); slices.Contains(now, addr) {
			return c, nil
		}
		_ = c.Close()
		err = ErrNoServer
	}
	return nil, err
}

func (b *Sandbox) dialInside(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
	channel, files, err := b.askAside(ctx, initRequest{Dial: to})
	if err != nil {
		return nil, err
	}
	defer channel.Close()
	defer files[0].Close()
	c, err := net.FileConn(files[0])
	if err != nil {
		return nil, err
	}
	return c.(*net.TCPConn), nil
}
