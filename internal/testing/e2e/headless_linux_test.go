package e2e

import (
	"slices"
	"strings"
	"testing"
)

const styleSkill = "---\nname: style\ndescription: How to write\n---\nWrite plainly.\n"

func TestAHarnessIsNotStartedWithoutItsBriefing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, anthropicEnv[0], openAIEnv[0])
	w.write("project/skills/style/SKILL.md", styleSkill)
	w.write("project/claude", "#!/bin/sh\ntouch ran\n")
	w.write("project/codex", "#!/bin/sh\ntouch ran\n")
	for command, says := range map[string]string{
		"run --skill style -- ./claude -p hello":                   "with -p, claude",
		"run --skill style --substrate builtin -- ./codex exec hi": "with exec, codex",
		"run --skill style --substrate builtin -- ./claude hello":  "the prompt in its arguments",
		"run --skill style -- ./claude":                            "on pipes",
		"run --prompt go -- ./claude -p hello":                     "its prompt",
	} {
		w.fails(w.try(strings.Fields(command)...), 125, says, "--prompt")
	}
	w.teamFile("[agents.a]\ncommand = ['./claude', '-p', 'hello']\ninstructions = 'Be brief.'\n")
	w.fails(w.try("up", "--wait"), 125, "instructions")
	if w.has("ran") {
		t.Error("a harness was started")
	}
}

func TestOnPipesTheBriefingComesBeforeTheInput(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/skills/style/SKILL.md", styleSkill)
	lines := strings.Split(w.sh("echo INPUT | belay run --skill style -- cat"), "\n")
	skill := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "Write plainly.") })
	if skill < 0 || slices.Index(lines, "INPUT") < skill {
		t.Errorf("the agent read %q", lines)
	}
}
