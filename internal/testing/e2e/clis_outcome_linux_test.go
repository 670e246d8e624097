package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/run"
)

func TestRealCLIOutcomes(t *testing.T) {
	t.Parallel()
	for _, c := range []realCLI{claude, codex} {
		withCLI(t, c, "outcomes", func(w *world) {
			command := func(name, prompt string) []string {
				return []string{"run", "--name", name, "--timeout", "2m", "--prompt", prompt, "--", c.name}
			}
			w.fails(w.try(command("dev", "hi [status 400]")...), 1, "api_error")
			w.checkOutcome("dev", run.Failed, "api_error")
			w.checkTurn(w.turnResult("dev"), run.Failed, "hi [status 400]", "-")
			// These are drawn with moves of the cursor in place of spaces, under a spinner.
			lines := w.status("dev").LastLines
			if w.contains(strings.Join(lines, "\n"), "hi [status 400]", "Mock failure 400"); slices.ContainsFunc(lines, isSpinner) {
				w.Errorf("the last lines keep a spinner: %q", lines)
			}

			wait := w.start(w.command(command("cancelled", "hi [slow 100]")...))
			w.inTurn("cancelled")
			w.eventually("the call", func() bool { return len(w.turns("hi [slow")) > 0 })
			// A CLI that is kept from reading gets both keys at once, and must not take them for Alt+x.
			busy := w.status("cancelled").PID
			w.signal(busy, syscall.SIGSTOP)
			w.belay("keys", "cancelled", "Escape", "x")
			w.signal(busy, syscall.SIGCONT)
			w.fails(wait(), 1, "interrupted")
			w.checkTurn(w.turnResult("cancelled"), run.Interrupted, "hi [slow 100]", "-")

			variable, _, _ := strings.Cut(c.env[0], "=")
			w.env = append(w.env, variable+"=sk-bad-key-for-the-mock-model")
			w.fails(w.try(command("refused", "hi")...), 1, "bad_key", variable)
			if c.name == "claude" { // it would retry for minutes, and print nothing
				w.fails(w.try("run", "--timeout", "1m", "--", "claude", "-p", "hi"), 1, "bad_key", variable)
			}
		})
	}
}

func isSpinner(line string) bool { return strings.Contains(line, "esc to interrupt") }
