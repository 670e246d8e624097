package policies

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPresets(t *testing.T) {
	for text, want := range map[string]string{
		`extends = "read-only"`:                           "[]",
		"extends = 'read-only'\nsandbox.write = ['out']":  "[out]",
		"extends = 'workspace'\nsandbox.write = ['/out']": "[. /out]",
		"extends = 'workspace'\nsandbox.write = ['.']":    "[.]",
		"sandbox.write = ['/out']":                        "[/out]",
	} {
		if got := fmt.Sprint(parse(t, text).Sandbox.Write); got != want {
			t.Errorf("%q writes %s, want %s", text, got, want)
		}
	}
}

func TestSize(t *testing.T) {
	const bad = "bad"
	for text, want := range map[string]string{
		"512MB": "512MB", "1.5 GiB": "1536MB", "2g": "2GB", "1024k": "1MB", "0": "0",
		"": bad, "512": bad, "512B": bad, "-1GB": bad, "GB": bad, "NaNG": bad, "1e30T": bad, "1G1M": bad,
	} {
		var s Size
		if err := s.UnmarshalText([]byte(text)); (err != nil) != (want == bad) || err == nil && s.String() != want {
			t.Errorf("%q gave %v, %v", text, s, err)
		}
	}
}

func TestAnEditIsSortedIntoTighterAndWider(t *testing.T) {
	for _, c := range []struct{ old, edit, tightened, wider string }{
		{sample, sample, "[]", "[]"},
		{"network.allow = ['a.org', 'b.org']", "network.allow = ['b.org', 'c.org']", `[network.allow: - "a.org"]`, `[network.allow: + "c.org"]`},
		{"network.allow = ['*.a.org']", "network.allow = ['x.a.org:443']", `[network.allow: - "*.a.org" network.allow: + "x.a.org:443"]`, "[]"},
		{"network.allow = ['x.a.org:443']", "network.allow = ['*.a.org']", "[]", `[network.allow: + "*.a.org"]`},
		{"limits.wall = '1h'", "limits.stall = '90s'", "[limits.stall: no limit -> 1m30s]", "[limits.wall: 1h -> no limit]"},
		{"limits.memory = '1GB'\nlimits.processes = 9", "limits.memory = '2GB'\nlimits.processes = 8", "[limits.processes: 9 -> 8]", "[limits.memory: 1GB -> 2GB]"},
		{"", "memory = {write = false, share = true}", "[memory.write: true -> false]", "[memory.share: false -> true]"},
		{"memory = {delete = false, share = true}", "memory.read_shared = false", "[memory.read_shared: true -> false memory.share: true -> false]", "[memory.delete: false -> true]"},
		{"memory = {write = false, read_shared = false}", "", "[]", "[memory.read_shared: false -> true memory.write: false -> true]"},
		{"manage.tools = ['read', 'stop']", "manage.tools = ['read', 'spawn']", `[manage.tools: - "stop"]`, `[manage.tools: + "spawn"]`},
		{"budget.tokens = 5", "budget.tokens = 6", "[]", "[budget.tokens: 5 -> 6]"},
		{"", "budget = {help = 'contacts', contacts = ['a']}", `[budget.help: on -> contacts budget.contacts: + "a"]`, "[]"},
		{"budget.help = 'off'", "budget = {help = 'contacts', contacts = ['a']}", "[]", `[budget.help: off -> contacts budget.contacts: + "a"]`},
		{"", "sandbox.write = ['src']", `[sandbox.write: - "."]`, `[sandbox.write: + "src"]`},
		{"min_tier = 2", "sandbox = {level = 'none', max_level = 'none', max_landlock_abi = 1, keys = 'inside'}\nnetwork.open = true", "[]",
			"[min_tier: 2 -> 0 sandbox.level: landlock -> none sandbox.max_level: full -> none sandbox.max_landlock_abi: no limit -> 1 " +
				"sandbox.keys: outside -> inside network.open: false -> true]"},
	} {
		old, edit := parse(t, c.old), parse(t, c.edit)
		if got := fmt.Sprint(old.Diff(old.Tighter(edit))); got != c.tightened {
			t.Errorf("%q to %q tightens %s, want %s", c.old, c.edit, got, c.tightened)
		}
		if got := fmt.Sprint(old.Wider(edit)); got != c.wider {
			t.Errorf("%q to %q widens %s, want %s", c.old, c.edit, got, c.wider)
		}
	}
}

func TestTheTighterNetworkAllowsWhatBothDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	hosts := []string{"a.org", "x.a.org", "y.x.a.org", "b.org", "10.0.0.1", "*", "*.org", "*.a.org", "*.x.a.org"}
	policy := func() Policy {
		p := Default()
		for range random.IntN(4) {
			p.Network.Allow = append(p.Network.Allow, Rule{hosts[random.IntN(len(hosts))], []uint16{0, 22, 80, 443}[random.IntN(4)]})
		}
		return p
	}
	for range 2000 {
		a, b := policy(), policy()
		both, wider := a.Tighter(b).Network, false
		for _, host := range slices.Concat(hosts[:5], []string{"c.com", "c.org", "z.a.org", "z.x.a.org"}) {
			for _, port := range []uint16{22, 80, 443} {
				before, after := a.Network.Allows(host, port), b.Network.Allows(host, port)
				if wider = wider || after && !before; both.Allows(host, port) != (before && after) {
					t.Fatalf("%v and %v gave %v, which is wrong for %s:%d", a.Network, b.Network, both, host, port)
				}
			}
		}
		if wider != (len(a.Wider(b)) > 0) {
			t.Fatalf("from %v to %v, wider is %v", a.Network, b.Network, a.Wider(b))
		}
	}
}
