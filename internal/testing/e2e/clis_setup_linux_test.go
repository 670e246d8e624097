package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// taskScript does the agent's one task. The result needs go, which is on the agent's PATH alone.
const taskScript = `set -e
task=$(olimpyx task list | grep -o 'tsk_[0-9a-z]*' | head -n 1)
olimpyx task accept "$task"
olimpyx task complete "$task" --result "$(go version)"
`

func TestRealCLIsFinishAHubTask(t *testing.T) {
	t.Parallel()
	for _, c := range realCLIs {
		for _, level := range []string{"full", "landlock", "none"} {
			withCLI(t, c, level, func(w *world) {
				var args []string
				switch {
				case c.name == "gemini":
					args = []string{"--yolo"}
				case c.name == "codex" && level == "none":
					args = []string{"-s", "danger-full-access"} // its own sandbox lets no command reach the door
				}
				w.write("project/work", taskScript)
				w.write("project/.pi/settings.json", "{}") // so that pi asks whether to trust the folder
				w.spawn("dev", w.policy(at(level)), []string{"--", c.name}, args)

				task := w.owner("task", "create", "dev", "Name your Go", "[run sh work]")
				w.waitText("dev", "Tool finished")
				w.contains(w.owner("task", "show", task), "completed", "go version go1.")
				if st := w.waitFor("dev", "idle"); st.Sandbox.Level.String() != level {
					w.Errorf("the level is %s", st.Sandbox.Level)
				}
				if entries, err := os.ReadDir(w.home); err != nil || len(entries) > 0 {
					w.Errorf("the operator's home holds %v (%v)", entries, err)
				}
			})
		}
	}
}

// An agent's home outlasts its runs, and the next may have another directory, key and arguments.
func TestRealCLIsStartInAUsedHome(t *testing.T) {
	t.Parallel()
	anotherKey := []string{"ANTHROPIC_API_KEY=another-" + dummyKey, anthropicEnv[1]}
	next := map[string]struct{ env, args []string }{
		"claude":   {anotherKey, []string{"--dangerously-skip-permissions"}},
		"codex":    {[]string{"CODEX_API_KEY=" + dummyKey, openAIEnv[1]}, []string{"--yolo"}},
		"gemini":   {geminiEnv, []string{"--yolo"}},
		"opencode": {openAIEnv, nil},
		"pi":       {anthropicEnv, nil},
	}
	for _, c := range realCLIs {
		withCLI(t, c, "used", func(w *world) {
			w.spawn("dev", []string{"--", c.name})
			w.prompt("dev", "Hello")
			w.waitText("dev", "Mock reply")
			w.belay("stop", "dev")

			// The world's environment ends with the CLI's key and base URL.
			_, url, _ := strings.Cut(w.env[len(w.env)-1], "=")
			w.env = slices.Clip(w.env[:len(w.env)-len(c.env)])
			for _, entry := range next[c.name].env {
				w.env = append(w.env, strings.ReplaceAll(entry, "%s", strings.TrimSuffix(url, "/v1")))
			}
			w.write("other/.pi/settings.json", "{}")
			// At this level an agent of root's is root, which claude minds.
			w.spawn("dev", w.policy(at("landlock")), []string{"--dir", w.path("other"), "--", c.name}, next[c.name].args)
			w.prompt("dev", "Again [run touch made-by-tool]")
			w.waitText("dev", "Tool finished")
			_, err := os.Stat(w.path("other/made-by-tool"))
			w.must(err)
		})
	}
}

func TestRealClaudeBehindTheKeeper(t *testing.T) {
	t.Parallel()
	withCLI(t, claude, "auto", func(w *world) {
		w.spawn("dev", []string{"--", "claude"})
		// The mock cannot answer claude's own check either, so the command does not run. But the turn ends.
		w.prompt("dev", "[unjudged] [run sh work]")
		w.waitText("dev", "Tool finished")
		w.waitFor("dev", "idle")

		w.belay("send", "dev", "--raw", "/fast")
		w.waitText("dev", `Fast mode +OFF`)
	})
}

func TestRealPiCallsBelaysToolsAndSettles(t *testing.T) {
	t.Parallel()
	withCLI(t, pi, "mcp", func(w *world) {
		w.spawn("dev", []string{"--", "pi"})
		w.prompt("dev", `Note [tool mcp__belay__memory_remember {"text": "told over MCP", "key": "k"}]`)
		w.waitText("dev", "Tool finished")
		w.waitFor("dev", "idle")
		w.contains(w.belay("memory", "list", "--agent", "dev"), "told over MCP")

		// Each try ends with agent_end. The turn is over only when the last has failed.
		w.prompt("dev", "Fail [status 500]")
		if st := w.waitFor("dev", "idle"); st.Detail != "api_error" || len(w.turns("Fail")) < 4 {
			w.Errorf("it is idle (%s) after %d tries", st.Detail, len(w.turns("Fail")))
		}
		w.contains(w.belay("status", "dev", "--explain"), "agent_settled means idle")
	})
}
