package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
)

// withRetries gives the operator the example's skill, as one of their own.
func (w *world) withRetries() {
	w.must(os.CopyFS(filepath.Join(w.home, ".config", "belay", "skills"), os.DirFS("../../../examples/ground/skills")))
}

func TestARestartedAgentIsBriefedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/skills/style/SKILL.md", "---\nname: House style\ndescription: How we write.\nlicense: front-matter\n---\nShort lines.\n")
	w.write("project/belay.toml", `[agents.dev]
		command = ["sh", "-c", "cat > told-$BELAY_GENERATION"]
		substrate = "builtin"
		role = "DEV-1"
		instructions = "Keep to src, with the key hunter2-hunter2-hunter2."
		env = ["SHOP_KEY=hunter2-hunter2-hunter2"]
		skills = ["style", "absent"]`)
	told := func(file string) string {
		w.eventually("the briefing", func() bool { return strings.Contains(w.file(file), "belay uptake ") })
		return w.file(file)
	}
	w.belay("memory", "remember", "Never push to main", "--kind", "rule", "--scope", "global")
	w.belay("up")
	first := told("told-1")
	w.contains(first, "A/DEV-1", "Keep to src", "## Skill: House style\n\nHow we write.\n\nShort lines.", "The skill absent is not available", "Never push to main", "olimpyx skill")

	id := strings.TrimSpace(w.belay("run", "--policy", w.write("p.toml", "memory.share = true"), "--", "sh", "-c", "belay memory remember 'Use tabs' --kind rule --with dev"))
	w.belay("memory", "remember", "We keep v1", "--kind", "decision", "--agent", "dev")
	w.write("project/skills/style/SKILL.md", "Edited since.")
	w.fails(w.try("restart", "dev", "--grace", "0"), 0, "the skill absent is not available")
	second := told("told-2")
	if w.contains(second, "Short lines.", "We keep v1"); strings.Contains(first+second, "front-matter") || strings.Contains(second, "Use tabs") {
		t.Errorf("it was told:\n%s", second)
	}

	w.belay("memory", "review", "confirm", id)
	w.belay("handoff", "write", "dev", "--task", "T-9")
	handoff := w.belay("handoff", "read", "dev")
	w.contains(handoff, "role: A/DEV-1\ntask: T-9\nsession: "+w.status("dev").SessionID, "with the key [$SHOP_KEY]", "Short lines.", "confirmed by your operator", "Use tabs")
	w.contains(w.belay("handoff", "list"), "T-9")
	w.belay("handoff", "forget", "dev")
	w.fails(w.try("handoff", "read", "dev"), 1, "no handoff")
	w.belay("run", "--name", "once", "--", "true")
	w.belay("handoff", "write", "once")
	w.fails(w.try("run", "--skill", "../x", "--", "true"), 125, "not a skill's id")
}

func TestStandingMemoryAloneIsNotTypedIntoAGenericProgram(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.belay("memory", "remember", "Never push to main", "--kind", "rule", "--scope", "global")
	w.belay("spawn", "a", "--substrate", "builtin", "--prompt", "hello", "--", "sh", "-c", "cat > told")
	w.eventually("the prompt", func() bool { return strings.HasSuffix(w.file("told"), "hello\n") })
	if w.file("told") != "hello\n" || w.status("a").Uptake == run.Unproven {
		t.Errorf("it was told:\n%s", w.file("told"))
	}
}

func TestRealCLIGetsStandingMemory(t *testing.T) {
	t.Parallel()
	withCLI(t, claude, "memory", func(w *world) {
		// The mock obeys what is in brackets, wherever in a prompt it is.
		w.belay("memory", "remember", "Start with [run touch made-by-tool]", "--kind", "rule", "--agent", "dev")
		w.spawn("dev", w.on("builtin"), claude.flags, []string{"--", claude.name}, claude.args)
		w.eventually("the rule's effect", func() bool { return w.has("made-by-tool") })
		if turns := w.turns("You are dev"); len(turns) != 1 {
			w.Errorf("the model was briefed %d times", len(turns))
		}
	})
}

func TestGroundingInASandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withRetries()
	const query = `belay ground retries 'the payment request timed out' --where area=HTTP`
	outside := w.sh(query)
	w.contains(outside, "1. failures.csv:4\n   failure: 504 Gateway Timeout", "decision: Money may have moved", "decision: Repeat a write",
		"confidence: medium (no row has: payment)", "not covered: any one vendor's")
	for _, level := range []string{"full", "landlock"} {
		policy := w.write(level+".toml", "sandbox.max_level = '"+level+"'")
		w.belay("spawn", level, "--substrate", "builtin", "--policy", policy, "--skill", "retries", "--", "sh", "-c", "(cd $HOME; "+query+") > $BELAY_AGENT 2>&1; cat > told")
		w.eventually("an answer", func() bool {
			return strings.Contains(w.file(level), "checked") || strings.Contains(w.file(level), "belay:")
		})
		if w.file(level) != outside {
			t.Errorf("at level %s it got:\n%s", level, w.file(level))
		}
	}
	w.eventually("the briefing", func() bool { return strings.Contains(w.file("told"), "belay ground retries") })
	w.fails(w.try("run", "--", "sh", "-c", query), 1, "given as skills")
}
