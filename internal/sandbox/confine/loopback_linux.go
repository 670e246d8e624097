package confine

import (
	"net/netip"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/policies"
)

// LoopbackSetter returns a function that replaces Spec.Loopback in the open sandbox, or nil if it cannot be changed.
// At level landlock the function only adds ports.
func (b *Sandbox) LoopbackSetter() func([]netip.AddrPort) {
	switch {
	case b.Transparent != nil:
		return b.Transparent.setLoopback
	case b.Report.Level == policies.Landlock && slices.Contains(b.Report.Enforced, "addresses"):
		return func(all []netip.AddrPort) {
			_ = b.link.Send(initRequest{Loopback: all}) // if init is gone, so is the agent
		}
	}
	return nil
}

// receive reads the keeper's next request, after applying any loopback ports that come before it.
func (c *initState) receive(keeper *unixsock.Channel, o *initRequest) ([]*os.File, error) {
	for {
		*o = initRequest{}
		files, err := keeper.Receive(o)
		if err != nil || len(o.Loopback) == 0 {
			return files, err
		}
		if c.proxy != nil {
			c.proxy.allow(o.Loopback)
		}
	}
}

func (p *syscallProxy) allow(all []netip.AddrPort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, addr := range all {
		if !slices.Contains(p.allowed, addr) {
			p.allowed = append(p.allowed, addr)
		}
	}
}

func (p *syscallProxy) allows(addr netip.AddrPort) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.allowed, addr)
}
