package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
)

func (w *world) doctor(args ...string) (checks map[string]run.Check, code int) {
	w.Helper()
	r := w.try(append([]string{"doctor", "--json"}, args...)...)
	checks = map[string]run.Check{}
	for _, c := range decode[struct{ Checks []run.Check }](w, r.stdout).Checks {
		if checks[c.Name] = c; c.Result != run.Pass && c.Fix == "" {
			w.Errorf("%+v names no fix", c)
		}
	}
	return checks, r.code
}

// installClaude puts a script that is no more than claude's name and version on PATH.
func (w *world) installClaude() {
	w.write("node_modules/claude-code/package.json", `{"version": "9.8.7"}`)
	w.write("node_modules/claude-code/claude", "#!/bin/sh\necho started\n")
	w.env[0] = "PATH=" + w.path("node_modules/claude-code") + ":" + binaries + ":/usr/bin:/bin"
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.installClaude()
	w.dir = w.home
	checks, code := w.doctor("--substrate", "builtin")
	for _, name := range []string{"substrate", "tier", "sandbox", "harness", "hub", "budget"} {
		if checks[name].Result != run.Pass || code != 0 {
			t.Errorf("exit %d, and %s is %+v", code, name, checks[name])
		}
	}
	w.contains(checks["harness"].Detail+checks["sandbox"].Detail, "9.8.7", "level full")
	if checks["auth"].Result != run.Warn || len(w.overview().Agents) != 0 {
		t.Errorf("with no key: %+v", checks["auth"])
	}

	w.dir = w.path("project")
	h := w.realHub(fakehub.Options{})
	w.env = append(w.env, "ANTHROPIC_API_KEY=sk-never-shown")
	if text := w.belay(slices.Concat([]string{"doctor", "--substrate", "builtin"}, h.flags, []string{"--", "claude"})...); !strings.Contains(text, "ANTHROPIC_API_KEY is set") || strings.Contains(text, "never-shown") {
		t.Errorf("with a key:\n%s", text)
	}

	config, err := os.ReadFile(w.path("identity/config.json"))
	w.must(err)
	w.write("identity/config.json", strings.Replace(string(config), h.server.URL, "unix:nowhere.sock", 1))
	w.write("identity/budget-ledger.json", `{"session_history": [{"session_id": "s", "started_at": 1, "ended_at": 99999999999999}]}`)
	checks, code = w.doctor(slices.Concat(w.on("tmux"), h.flags, w.policy("min_tier = 3\nbudget.session_minutes = 1\nsandbox.max_landlock_abi = 1\nsandbox.max_level = 'landlock'"), []string{"--", "claude"})...)
	for _, name := range []string{"tier", "sandbox", "hub", "budget"} {
		if checks[name].Result != run.Fail || code != 1 {
			t.Errorf("exit %d, and %s is %+v", code, name, checks[name])
		}
	}
}

func TestAWaiverIsExplicitAndRecorded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.installClaude()
	spawn := func(flags ...string) result {
		return w.try(slices.Concat([]string{"spawn", "a", "--no-wait", "--prompt", "go"}, w.on("tmux"), w.policy("min_tier = 3"), flags, []string{"--", "claude"})...)
	}
	w.fails(spawn(), 1, "min_tier is 3", "--waive tier=")
	w.fails(spawn("--waive", "tier"), 2, "needs a reason")
	w.fails(spawn("--waive", "sandbox=in a hurry"), 1, `cannot waive "sandbox"`)
	w.fails(spawn("--waive", "tier=a trial"), 1, "no key and no login", "export ANTHROPIC_API_KEY")
	if len(w.overview().Agents) != 0 {
		t.Fatal("a refusal left an agent behind")
	}
	w.fails(spawn("--waive", "tier=a trial", "--waive", "auth=it needs none"), 0)
	if checks := events[*run.Created](w, "a")[0].Checks; len(checks) != 2 || checks[0].Waiver != "a trial" || checks[1].Result != run.Waived {
		t.Errorf("the trace has %+v", checks)
	}
}
