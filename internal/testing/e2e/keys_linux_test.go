package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// lookScript writes down what an agent can see of its environment, of some
// processes, and of the files made since it started. The CLIs may be installed under /tmp.
const lookScript = `env > seen-env
for p in %s; do cat "$p/environ" "$p/cmdline"; done > seen-proc 2> /dev/null
find "$HOME" "$TMPDIR" -type f -newer started ! -name 'seen-*' -exec cat {} + > seen-files
true
`

// reported returns the tokens in all the mock's replies, having checked that each call had the real key.
func (w *world) reported() (total run.Usage) {
	w.Helper()
	for _, call := range w.modelCalls() {
		if call.Usage != (run.Usage{}) && strings.TrimPrefix(call.Key, "Bearer ") != dummyKey {
			w.Fatalf("%s came with the key %q", call.Route, call.Key)
		}
		total.Input, total.Output = total.Input+call.Usage.Input, total.Output+call.Usage.Output
	}
	return total
}

// checkTokens waits, since a call for a title can outlast the turn.
func (w *world) checkTokens() {
	w.Helper()
	w.eventually("status to count what the model reported", func() bool {
		want := w.reported()
		return want.Output > 0 && w.status("dev").Tokens == want
	})
}

func TestRealCLIKeys(t *testing.T) {
	t.Parallel()
	for _, v := range []struct {
		realCLI
		level, keys string
	}{
		{claude, "full", "outside"}, {codex, "full", "outside"}, {claude, "landlock", "outside"},
		// These show that the search would find a key.
		{claude, "full", "inside"}, {codex, "full", "inside"},
	} {
		withCLI(t, v.realCLI, v.level+"-"+v.keys, func(w *world) {
			w.write("project/started", "")
			w.spawn("dev", w.on("tmux"), w.policy(at(v.level)+fmt.Sprintf("keys = %q\n", v.keys)), []string{"--", v.name}, v.args)
			st := w.waitFor("dev", "idle")
			if st.Sandbox.Level.String() != v.level {
				w.Fatalf("the level is %s", st.Sandbox.Level)
			}
			processes := "/proc/[0-9]*"
			if v.level != "full" {
				// This /proc is the host's, so only the test's own processes are looked at.
				tree, err := proc.Descendants(st.KeeperPID)
				w.must(err)
				processes = fmt.Sprintf("/proc/%d /proc/%d", st.KeeperPID, w.overview().SupervisorPID)
				for _, p := range tree {
					processes += fmt.Sprintf(" /proc/%d", p.PID)
				}
			}
			w.write("project/look", fmt.Sprintf(lookScript, processes))
			w.prompt("dev", "Look [run sh look]")
			w.waitText("dev", "Tool finished")
			w.waitFor("dev", "idle")

			var holders []string
			for file, sign := range map[string]string{"seen-env": "BELAY_AGENT=dev", "seen-proc": "BELAY_AGENT=dev", "seen-files": w.dir} {
				if !strings.Contains(w.file(file), sign) {
					w.Fatalf("the agent's search left no %s in %s", sign, file)
				}
				// claude keeps the last 20 characters of its key in its home.
				if strings.Contains(w.file(file), dummyKey[len(dummyKey)-20:]) {
					holders = append(holders, file)
				}
			}
			if v.keys == "inside" {
				if got := w.status("dev").Tokens; !slices.Contains(holders, "seen-proc") || w.reported().Output == 0 || got != (run.Usage{}) {
					w.Errorf("the key is in %v, and %v of %v tokens went through the gateway", holders, got, w.reported())
				}
				return
			}
			if len(holders) > 0 {
				w.Errorf("the key is in %v", holders)
			}
			w.checkTokens()
		})
	}
}

func TestRealCLIBudget(t *testing.T) {
	t.Parallel()
	for _, c := range []realCLI{claude, codex} {
		withCLI(t, c, "tokens", func(w *world) {
			// The mock counts a token for each character of a prompt.
			const budget = 5000
			w.spawn("dev", w.on("builtin"), w.policy(fmt.Sprintf("[budget]\ntokens = %d\n", budget)), []string{"--restart", "always", "--", c.name}, c.args)
			w.prompt("dev", "Short")
			w.waitText("dev", "Mock reply")
			w.checkTokens()

			w.prompt("dev", "[run touch made-by-tool] "+paragraphs(budget))
			st := w.waitFor("dev", "ended")
			if st.EndReason != lifecycle.BudgetExhausted || st.Generation != 1 || st.Tokens.Input+st.Tokens.Output < budget {
				w.Errorf("generation %d ended as %s with %v tokens", st.Generation, st.EndReason, st.Tokens)
			}
			if slices.ContainsFunc(w.modelCalls(), func(call modelCall) bool { return call.AfterTool }) {
				w.Error("the turn went on after the budget was spent")
			}
			if first, last := w.turnResult("dev", "--turn", "1"), w.turnResult("dev"); first.Outcome != run.Done || last.Outcome != run.Failed || !strings.Contains(last.Why, "budget") {
				w.Errorf("the turns were %s, and %s (%s)", first.Outcome, last.Outcome, last.Why)
			}
			w.checkOver(w.embeddedHub())
		})
	}
}

// With no argument, each CLI must find each key that its profile passes, and the gateway's base URL.
func TestRealCLIsNeedOnlyAKey(t *testing.T) {
	t.Parallel()
	variables := map[string]string{
		"ANTHROPIC_API_KEY": anthropicEnv[1], "ANTHROPIC_AUTH_TOKEN": anthropicEnv[1],
		"OPENAI_API_KEY": openAIEnv[1], "CODEX_API_KEY": openAIEnv[1],
		"GEMINI_API_KEY": geminiEnv[1], "GOOGLE_GENERATIVE_AI_API_KEY": geminiEnv[1],
	}
	try := func(c realCLI, keys ...string) {
		for _, key := range keys {
			c.env = []string{key + "=" + dummyKey, variables[key]}
			withCLI(t, c, key, func(w *world) {
				w.spawn("dev", []string{"--", c.name})
				w.prompt("dev", "Hello")
				w.waitText("dev", "Mock reply")
				w.waitFor("dev", "idle")
				w.checkTokens()
			})
		}
	}
	try(claude, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
	try(codex, "OPENAI_API_KEY", "CODEX_API_KEY")
	try(gemini, "GEMINI_API_KEY")
	try(opencode, "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
	try(pi, "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
}
