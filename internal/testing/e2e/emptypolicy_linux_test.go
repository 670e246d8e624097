package e2e

import (
	"cmp"
	"testing"
)

// orDefaults is the text of a policy file. An empty file is refused, so one that asks for nothing has a comment.
func orDefaults(policy string) string { return cmp.Or(policy, "# The defaults.\n") }

func TestAnEmptyPolicyFileIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/belay.toml", "[agents.a]\ncommand = ['touch', 'ran']\npolicy = 'p.toml'\n")
	for _, text := range []string{"", "\ufeff \r\n"} {
		w.write("project/p.toml", text)
		w.fails(w.try("policy", "check", "p.toml"), 1, "p.toml is empty")
		w.fails(w.try("run", "--policy", "p.toml", "--", "touch", "ran"), 125, "p.toml is empty")
		w.fails(w.try("up"), 1, "p.toml is empty")
	}
	w.fails(w.piped("", "policy", "check", "/dev/stdin"), 1, "is empty")
	if w.has("ran") {
		t.Error("an agent ran")
	}
	w.belay("policy", "check", w.write("comment.toml", orDefaults("")))
}
