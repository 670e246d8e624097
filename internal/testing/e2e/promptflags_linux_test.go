package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestRunTakesOrNamesItsStandardInput(t *testing.T) {
	t.Parallel()
	const warning = "standard input is not passed"
	agent := ` -- fakeagent -box 2>&1`
	for name, c := range map[string]struct {
		script, prompt string
		warns          bool
	}{
		"appended":     {script: `echo DIFF | belay run --prompt Review --stdin` + agent, prompt: "Review\n\nDIFF"},
		"as a file":    {script: `echo DIFF | belay run --prompt-file -` + agent, prompt: "DIFF"},
		"left unread":  {script: `echo DIFF | (belay run --prompt Review` + agent + `; grep DIFF)`, prompt: "Review", warns: true},
		"an open pipe": {script: `mkfifo in; belay run --prompt Review <>in` + agent, prompt: "Review"},
		"a late writer": {
			script: `(until [ -e prompts.jsonl ]; do sleep .1; done; echo DIFF; rm busy) |
				(touch busy; belay run --prompt Review -- fakeagent -box -osc -hold busy 2>&1)`,
			prompt: "Review", warns: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			if said := w.sh(c.script); strings.Contains(said, warning) != c.warns {
				t.Errorf("it said:\n%s", said)
			}
			w.checkPrompts(c.prompt)
		})
	}
}

func TestAnEmptyPromptIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, flags := range [][]string{{"--prompt", ""}, {"--prompt-file", "-"}, {"--stdin"}} {
		w.fails(w.try(slices.Concat([]string{"run"}, flags, []string{"--", "touch", "ran"})...), 125, "empty")
	}
	w.fails(w.try("spawn", "a", "--prompt-file", "", "--", "touch", "ran"), 1, "cannot read the prompt")
	if w.has("ran") {
		t.Error("the agent was started")
	}
}

func TestAHintNamesRawOnlyWhereThereIsSuchAFlag(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for prompt, says := range map[string]string{
		"\x1b[31mred\x1b[0m": "colour codes", "/review this": "word in front", "![a](b.png) Why?": "word in front",
	} {
		r := w.try("run", "--prompt", prompt, "--harness", "claude", "--", "true")
		if w.fails(r, 125, says); strings.Contains(r.stderr, "--raw") {
			t.Errorf("run says %s", r.stderr)
		}
	}
	w.fails(w.try("send", "a", "\x1b[31mred"), 1, "--raw")
}
