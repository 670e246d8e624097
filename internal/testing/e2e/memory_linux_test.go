package e2e

import (
	"slices"
	"strings"
	"testing"
)

// inside runs a script as an agent of the team.
func (m *team) inside(name, text string, flags ...string) result {
	return m.try(slices.Concat([]string{"run", "--name", name}, m.as(name), flags, script(text))...)
}

func TestMemoryThroughTheDoor(t *testing.T) {
	onHubs(t, []string{"B", "embedded"}, func(m *team) {
		sharer, reader := m.write("share.toml", "memory.share = true"), m.write("read.toml", "memory.write = false")
		r := m.inside("a", `set -e; belay memory remember 'the vault code is plum'; belay memory remember 'Ship plums on Mondays' --kind rule --scope global`, "--policy", sharer)
		m.fails(r, 0, "once an operator confirms")
		ids := strings.Fields(r.stdout)

		r = m.inside("b", `export BELAY_AGENT=a; belay memory recall plum --scope all; belay memory list --agent a; belay memory remember x --with a
			belay memory review confirm `+ids[1]+`; belay memory forget --yes `+ids[0])
		m.fails(r, 1, "only the operator can name", "memory.share = false", "hint: only an operator", "only the operator decides", "no such memory")
		if m.contains(r.stdout, "Ship plums", "by a, unconfirmed"); strings.Contains(r.stdout, "vault") {
			m.Errorf("b read a's personal memory:\n%s", r.stdout)
		}
		m.fails(m.inside("b", `olimpyx memory save --kind fact --summary x`, "--policy", reader), 1, "memory.write = false")
		m.contains(m.belay("memory", "review"), ids[1])

		m.belay("shutdown")
		m.contains(m.inside("a", `belay memory recall vault`).stdout, ids[0], "plum")
		if !m.outside {
			m.contains(m.do("a", "memory list"), ids[0])
		}
		m.belay("rm", "a")
		if left := m.belay("memory", "list", "--scope", "all"); strings.Contains(left, ids[0]) || !strings.Contains(left, ids[1]) {
			m.Errorf("after rm there is:\n%s", left)
		}
	})
}

func TestATighterMemoryPolicyAppliesAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	policy := w.write("p.toml", "memory.share = true")
	w.belay(append([]string{"spawn", "a", "--substrate", "builtin", "--policy", policy},
		script(`while read -r line; do belay memory remember "$line" --scope global >> said 2>&1; done`)...)...)
	w.belay("send", "a", "one")
	w.eventually("the id", func() bool { return strings.Contains(w.file("said"), "mem_") })
	w.write("p.toml", "memory.share = false")
	w.belay("policy", "apply", "a")
	w.write("p.toml", "memory.share = true")
	w.contains(w.try("policy", "apply", "a").stdout, "grants more access, so not applied: memory.share: false -> true")
	w.belay("send", "a", "two")
	w.eventually("the refusal", func() bool { return strings.Contains(w.file("said"), "memory.share = false") })
}
