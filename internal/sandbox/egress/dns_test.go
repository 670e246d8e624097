package egress

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

func query(name string, kind dnsmessage.Type) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}
	packed, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		panic(err)
	}
	return packed
}

// lookUp returns the address in the gate's answer, or else its code.
func (r *rig) lookUp(name string, kind dnsmessage.Type) string {
	var reply dnsmessage.Message
	r.must(reply.Unpack(r.gate.answer(query(name, kind))))
	if len(reply.Answers) == 0 {
		return reply.RCode.String()
	}
	return netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A).String()
}

func TestTheNameServerAsksNobodyAndGivesOnlyAddresses(t *testing.T) {
	r := newRig(t, "git.test:22", "*.wild.test", "198.18.1.2:5432")
	const empty, unknown = "RCodeSuccess", "RCodeNameError"
	for _, c := range []struct {
		name string
		kind dnsmessage.Type
		want string
	}{
		{"git.test.", dnsmessage.TypeA, "198.18.1.1"},
		{"GiT.tEst.", dnsmessage.TypeA, "198.18.1.1"},
		{"a.b.wild.test.", dnsmessage.TypeA, "198.18.1.3"}, // the address between is a real one
		{"git.test.", dnsmessage.TypeAAAA, empty},
		{"data.wild.test.", dnsmessage.TypeTXT, empty},
		{"git.test.", dnsmessage.TypeALL, empty},
		{"app.localhost.", dnsmessage.TypeA, "127.0.0.1"},
		{"wild.test.", dnsmessage.TypeA, unknown},
		{"wild.test.", dnsmessage.TypeAAAA, unknown},
		{"*.wild.test.", dnsmessage.TypeA, unknown},
		{"git.test:22.", dnsmessage.TypeA, unknown},
		{"\x1b[2J.wild.test.", dnsmessage.TypeA, unknown},
		{"198.18.1.2.", dnsmessage.TypeA, unknown},
		{"1.1.18.198.in-addr.arpa.", dnsmessage.TypePTR, unknown},
	} {
		if got := r.lookUp(c.name, c.kind); got != c.want {
			t.Errorf("%q %v: got %s, want %s", c.name, c.kind, got, c.want)
		}
	}
	r.did("refuse wild.test for wild.test")
}

func TestAWildcardCannotExhaustTheAddresses(t *testing.T) {
	var n names
	first := netip.AddrPortFrom(n.address("first.test", policies.Network{}), 22).String()
	for i := range 140_000 {
		name := fmt.Sprint("n", i, ".test")
		addr := n.address(name, policies.Network{})
		if !Interface.Contains(addr) || addr.Less(firstForName) || n.nameOf[addr] != name {
			t.Fatalf("%s got %s", name, addr)
		}
		if i == maxNames && n.restore(first) != first {
			t.Errorf("a stale address leads to %s", n.restore(first))
		}
	}
	if len(n.nameOf) != maxNames || len(n.addressOf) != maxNames {
		t.Errorf("%d addresses and %d names are kept", len(n.nameOf), len(n.addressOf))
	}
}

func FuzzDNS(f *testing.F) {
	f.Add(query("a.wild.test.", dnsmessage.TypeA))
	f.Add(query("other.test.", dnsmessage.TypeA))
	f.Add(query("a.wild.test.", dnsmessage.TypeTXT))
	f.Add([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\xc0\x0c\x00\x01\x00\x01")) // a name that points to itself
	rule, _ := policies.ParseRule("*.wild.test")
	f.Fuzz(func(t *testing.T, message []byte) {
		// With no Resolve, a lookup would panic.
		g := &Gate{
			Network: func() policies.Network { return policies.Network{Allow: []policies.Rule{rule}} },
			Refused: func(refusal run.Refusal) {
				if _, err := policies.ParseRule(refusal.Rule); err != nil || strings.Contains(refusal.Rule, "*") {
					t.Errorf("it suggests the rule %q", refusal.Rule)
				}
			},
		}
		packed := g.answer(message)
		if packed == nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(packed); err != nil || !reply.Response || len(packed) > 512 {
			t.Fatalf("a bad reply of %d bytes: %v", len(packed), err)
		}
		for _, record := range reply.Answers {
			name := strings.ToLower("." + record.Header.Name.String())
			allowed := strings.HasSuffix(name, ".wild.test.") || strings.HasSuffix(name, ".localhost.")
			if !allowed || record.Header.Type != dnsmessage.TypeA {
				t.Errorf("it answered %v", record.GoString())
			}
		}
	})
}
