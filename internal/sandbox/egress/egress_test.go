package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

func TestRules(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		for _, c := range []struct{ rule, allowed, refused string }{
			{"a.test", "a.test:80 a.test:443 A.Test.:443", "a.test:22 b.a.test:443 aa.test:443 a.test.b.test:443 " + outside + ":443"},
			{"a.test:8080", "a.test:8080", "a.test:80 a.test:443 b.test:8080"},
			{"*.a.test", "b.a.test:443 c.b.a.test:80", "a.test:443 ba.test:443 b.a.test:22"},
			{"*.a.test:22", "b.a.test:22", "b.a.test:443"},
			{"*", "a.test:443", "a.test:22 127.0.0.1:80 [::1]:443 " + outside + ":443"},
		} {
			r := newRig(t, c.rule)
			for target := range strings.FieldsSeq(c.allowed) {
				host, port, _ := net.SplitHostPort(target)
				host = strings.TrimSuffix(strings.ToLower(host), ".")
				r.names[host] = outside
				r.reaches(way, target)
				r.did("resolve "+host, "dial "+outside+":"+port)
			}
			for target := range strings.FieldsSeq(c.refused) {
				r.refuses(way, target, target)
				r.did("refuse " + target + " for " + target)
			}
		}
	})
}

func TestAnAddressNeedsNoLookup(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		r := newRig(t, "localhost:8099")
		for _, target := range []string{"127.0.0.1:8099", "localhost:8099", "[::ffff:127.0.0.1]:8099"} {
			r.reaches(way, target)
			r.did("dial 127.0.0.1:8099")
		}
	})
}

func TestANameForAPrivateAddressNeedsThatAddressListed(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		for text := range strings.FieldsSeq(`127.0.0.1 127.8.8.8 ::1 0.0.0.0 0.1.2.3 :: 169.254.7.7 fe80::7 10.0.0.7 172.16.0.7 192.168.0.7
			100.64.0.7 192.0.0.7 fd00::7 fec0::7 224.0.0.7 255.255.255.255 ::ffff:10.0.0.7 ::10.0.0.7 64:ff9b::10.0.0.7 64:ff9b:1::7`) {
			addr := netip.MustParseAddr(text).Unmap()
			rule := netip.AddrPortFrom(addr, 443).String()
			r := newRig(t, "a.test", netip.AddrPortFrom(addr, 80).String())
			r.names["a.test"] = text
			r.refuses(way, "a.test:443", rule)
			r.did("resolve a.test", "refuse a.test:443 for "+rule)
			r.allow("a.test", rule)
			r.reaches(way, "a.test:443")
			r.did("resolve a.test", "dial "+rule)
		}
	})
}

func TestOnlyTheAllowedAddressesOfANameAreTried(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		r := newRig(t, "*.test")
		r.names["a.test"], r.servers["[2001:db8::7]:80"] = "10.0.0.7 2001:db8::7 127.0.0.1 "+outside, nil
		r.reaches(way, "a.test:80")
		r.did("resolve a.test", "dial [2001:db8::7]:80", "dial "+outside+":80")
		r.fails(way, "b.test:80", http.StatusBadGateway, "cannot resolve b.test")
		r.did("resolve b.test")
	})
}

func TestWhatIsNoTargetIsRefusedWithNoRule(t *testing.T) {
	r := newRig(t, "*")
	for _, target := range []string{"", "a.test", ":80", "a.test:0", "a.test:65616", "*:80", "*.a.test:80", "a..test:80", "a\r\nb:80", "é.test:80", "[fe80::7%lo]:80", strings.Repeat("a", 9999) + ":80"} {
		_, err := r.gate.Dial(t.Context(), "tcp", target)
		refusal, ok := errors.AsType[run.Refusal](err)
		if !ok || len(err.Error()) > 200 || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.20q: got %v", target, err)
		}
		r.did("refuse " + refusal.Target + " for ")
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	r := newRig(t, "a.test")
	r.names["a.test"], r.servers[outside+":80"] = outside, r.serve(http.RedirectHandler("http://b.test/", http.StatusFound))
	r.fails(plain, "a.test", http.StatusFound, "b.test")
	r.did("resolve a.test", "dial "+outside+":80")
}

// echoAtEnd greets, and then repeats what it was sent once that has ended.
func (r *rig) echoAtEnd(greeting string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.Cleanup(func() { _ = l.Close() })
	go func() {
		if c, err := l.Accept(); err == nil {
			defer c.Close()
			_, _ = io.WriteString(c, greeting)
			text, _ := io.ReadAll(c)
			_, _ = c.Write(text)
		}
	}()
	r.gate.dial = func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", l.Addr().String()) }
}

// finish sends text and the end of input, and returns all that comes back.
func (r *rig) finish(c client, text string) string {
	_, err := io.WriteString(c, text)
	r.must(errors.Join(err, c.CloseWrite()))
	got, err := io.ReadAll(c.in)
	r.must(err)
	return string(got)
}

func TestATunnelPassesEarlyBytesAndTheEndOfInput(t *testing.T) {
	r := newRig(t, "127.0.0.1:22")
	r.echoAtEnd("hello ")
	c := r.connect(r.door.Listener)
	r.ask(c, "CONNECT", "127.0.0.1:22", doorHeaders+"\r\nearly")
	if got := r.finish(c, "late"); got != "hello early\r\nlate" {
		t.Errorf("got %q", got)
	}
}

func (r *rig) isCut(rest io.Reader) {
	r.Helper()
	if _, err := io.ReadAll(rest); errors.Is(err, os.ErrDeadlineExceeded) {
		r.Error("the connection stayed open")
	}
}

func (r *rig) open() (n int) {
	for range r.gate.conns.Range {
		n++
	}
	return n
}

func TestRecheckCutsOnlyWhatIsNoLongerAllowed(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		r := newRig(t, "*.test", "10.0.0.7")
		r.names = map[string]string{"a.test": outside, "b.test": "10.0.0.7", "kept.test": outside + " 10.0.0.7"}
		a, b := r.get(way, "a.test:80", "/stream"), r.get(way, "b.test:80", "/stream")
		kept := r.connect(r.door.Listener)
		r.ask(kept, "CONNECT", "kept.test:80", doorHeaders)
		r.gate.Recheck()
		r.did("resolve a.test", "dial "+outside+":80", "resolve b.test", "dial 10.0.0.7:80", "resolve kept.test", "dial "+outside+":80")

		r.allow("*.test")
		r.gate.Recheck()
		r.isCut(b.rest)
		r.did("refuse b.test:80 for 10.0.0.7:80")
		r.allow("kept.test")
		r.gate.Recheck()
		r.isCut(a.rest)
		r.did("refuse a.test:80 for a.test:80")

		if got := r.ask(kept, "GET", "/", "Host: kept.test\r\n"); got.text != "hello kept.test/\n" {
			t.Errorf("the connection that is still allowed got %q", got.text)
		}
		r.must(kept.Close())
		testenv.Eventually(t, "closed connections to be forgotten", func() bool { return r.open() == 0 })
	})
}

func TestRulesThatChangeDuringADialApplyToIt(t *testing.T) {
	bothWays(t, func(t *testing.T, way string) {
		r := newRig(t, "127.0.0.1:80")
		dial := r.gate.dial
		r.gate.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			r.allow()
			r.gate.Recheck()
			return dial(ctx, network, address)
		}
		r.refuses(way, "127.0.0.1:80", "127.0.0.1:80")
	})
}

func TestForwardKeepsToTheRulesInForce(t *testing.T) {
	r := newRig(t)
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	r.must(err)
	address := l.Addr().String()
	r.allow(address)
	go r.gate.Forward(t.Context(), Limit(t.Context(), l))
	got := r.ask(r.connect(l), "GET", "/stream", "Host: here\r\n")
	if got.text != "hello here/stream\n" {
		t.Errorf("got %q", got.text)
	}
	r.allow()
	r.gate.Recheck()
	r.isCut(got.rest)
	r.isCut(r.connect(l))
	refusal := "refuse " + address + " for " + address
	r.did("dial "+address, refusal, refusal)
}

func TestATrustedGateTakesAnyAddressOfAnAllowedName(t *testing.T) {
	r := newRig(t, "a.test")
	r.gate.Trusted, r.names["a.test"] = true, "10.0.0.7"
	r.reaches(tunnel, "a.test:443")
	r.refuses(tunnel, "10.0.0.7:443", "10.0.0.7:443")
	r.did("resolve a.test", "dial 10.0.0.7:443", "refuse 10.0.0.7:443 for 10.0.0.7:443")
}
