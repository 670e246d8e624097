package e2e

import (
	"testing"

	"github.com/belay/belay/internal/model/run"
)

// Codex shows a spinner in its title just after it has started, with no prompt to work on.
func TestRealCodexIsInNoTurnAsItStarts(t *testing.T) {
	t.Parallel()
	withCLI(t, codex, "unprompted", func(w *world) {
		w.spawn("dev", w.on("builtin"), []string{"--", "codex"})
		if turn := w.facts("dev", 1).Turn; turn != nil {
			w.Errorf("it has a turn: %+v", turn)
		}
		w.belay("stop", "dev")
		w.checkOutcome("dev", run.Done, "")
	})
}

func TestRealCLIsTakeTheirOwnCommandsFromARawSend(t *testing.T) {
	t.Parallel()
	for quit, c := range map[string]realCLI{"/exit": claude, "/quit": codex} {
		withCLI(t, c, "raw", func(w *world) {
			w.spawn("dev", w.on("builtin"), []string{"--", c.name})
			w.verdict(w.send("dev", "!touch made-in-shell-mode", "--raw"), run.Submitted)
			w.eventually("the shell command", func() bool { return w.has("made-in-shell-mode") })

			w.verdict(w.send("dev", quit, "--raw"), run.Submitted)
			w.waitFor("dev", "ended")
			w.checkOutcome("dev", run.Done, "")
		})
	}
}

func TestRunNamesASkillThatItDidWithout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/skills/style/SKILL.md", "Caf\xe9\n")
	r := w.try("run", "--skill", "style", "--prompt", "hi", "--", "cat")
	w.fails(r, 0, "the skill style is not available", "not UTF-8")
}
