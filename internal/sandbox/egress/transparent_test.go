package egress

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// pair returns the two ends of a connection.
func (r *rig) pair() (client, *net.TCPConn) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: localhost.AsSlice()})
	r.must(err)
	defer l.Close()
	c := r.connect(l)
	other, err := l.AcceptTCP()
	r.must(err)
	r.Cleanup(func() { _ = other.Close() })
	return c, other
}

// call connects with no proxy, and reports whether that succeeded.
func (r *rig) call(to string, blocking bool) (_ client, ok bool) {
	c, inside := r.pair()
	accepted := make(chan bool, 1)
	go r.gate.Carry(r.Context(), Call{
		To:       netip.MustParseAddrPort(to),
		Blocking: blocking,
		Accept:   func() (*net.TCPConn, error) { accepted <- true; return inside, nil },
		Refuse:   func() { accepted <- false },
	})
	return c, <-accepted
}

func TestACallReachesTheNameThatItsAddressStandsFor(t *testing.T) {
	r := newRig(t, "site.test", "down.test")
	// The host's own resolver may use the same range, as some VPN clients do.
	r.names["site.test"], r.names["down.test"] = "198.18.1.2", outside
	r.servers[outside+":80"] = nil
	site, down := r.lookUp("site.test.", dnsmessage.TypeA), r.lookUp("down.test.", dnsmessage.TypeA)
	for _, blocking := range []bool{true, false} {
		c, ok := r.call(site+":80", blocking)
		if !ok || r.ask(c, "GET", "/a", "Host: x\r\n").text != "hello x/a\n" {
			t.Errorf("blocking %v: the site was not reached", blocking)
		}
		r.did("resolve site.test", "dial 198.18.1.2:80")
		for _, to := range []string{site + ":22", "198.18.9.9:80", outside + ":80"} {
			if _, ok := r.call(to, blocking); ok {
				t.Errorf("blocking %v: %s was accepted", blocking, to)
			}
		}
		r.did("refuse site.test:22 for site.test:22", "refuse 198.18.9.9:80 for 198.18.9.9:80",
			"refuse "+outside+":80 for "+outside+":80")

		c, ok = r.call(down+":80", blocking)
		if ok == blocking {
			t.Errorf("blocking %v: a host that is down was accepted: %v", blocking, ok)
		} else if ok {
			if _, err := c.in.ReadByte(); !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("a failed dial gave %v", err)
			}
		}
		r.did("resolve down.test", "dial "+outside+":80")
	}
	r.get(tunnel, site+":80", "/") // as a client does that resolves a name and then uses the proxy
	r.did("resolve site.test", "dial 198.18.1.2:80")
}
