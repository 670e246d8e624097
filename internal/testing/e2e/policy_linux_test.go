package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/policies"
)

func TestPolicyCheck(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const text = "extends = \"read-only\"\n[sandbox]\nwrite = [\"out\"]\n[network]\nallow = [\"A.org\"]\n[limits]\nwall = \"2d\"\nmemory = \"1 GiB\"\n"
	printed := w.belay("policy", "check", w.write("clean.toml", text))
	w.contains(printed, "write = ['out']", "allow = ['a.org']", "wall = '48h'", "memory = '1GB'", "level = 'landlock'")
	for _, same := range []string{"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), printed} {
		if got := w.belay("policy", "check", w.write("same.toml", same)); got != printed {
			t.Errorf("%q gave\n%s", same, got)
		}
	}
	if p := decode[policies.Policy](w, w.belay("policy", "check", "workspace", "--json")); fmt.Sprint(p.Sandbox.Write) != "[.]" {
		t.Errorf("workspace is %+v", p)
	}
	w.fails(w.try("policy", "check", w.write("bad.toml", "[limits]\n\nmemroy = '1GB'")), 1, `bad.toml:3: unknown key "limits.memroy"`, `"limits.memory"`)
	w.fails(w.try("policy", "check", "readonly"), 1, "no such file", "read-only")
	w.fails(w.try("policy", "chekc"), 2)
}

func TestTheReadOnlyPreset(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/read-only", "") // an empty policy, which would let it write
	w.belay("run", "--policy", "read-only", "--", "sh", "-c", "cat read-only && ! touch made && touch ~/own $TMPDIR/own")
	w.belay("run", "--policy", "workspace", "--", "touch", "made")
}

// shell is an agent that runs what it is told, with its policy in its own directory.
type shell struct {
	*world
	asked int
}

func (w *world) shell(policy string, flags ...string) *shell {
	w.spawn("dev", w.on("builtin"), []string{"--policy", w.write("project/policy.toml", orDefaults(policy))}, flags, []string{"--", "sh"})
	return &shell{world: w}
}

func (s *shell) succeeds(script string) bool {
	s.Helper()
	s.asked++
	file := fmt.Sprint("answer", s.asked)
	s.belay("send", "dev", fmt.Sprintf("(%s) >/dev/null 2>&1; echo $? > %s", script, file))
	s.eventually(script, func() bool { return s.file(file) != "" })
	return s.file(file) == "0\n"
}

func (s *shell) edit(policy string, seen func(run.Edits) bool) (edits run.Edits) {
	s.Helper()
	before := len(events[*run.PolicyChanged](s.world, "dev"))
	s.write("project/policy.toml", policy)
	s.eventually("the edit to be seen", func() bool {
		all := events[*run.PolicyChanged](s.world, "dev")
		if len(all) > before {
			edits = all[len(all)-1].Edits
		}
		return len(all) > before && seen(edits)
	})
	return edits
}

func settled(e run.Edits) bool { return e.Error == "" && len(e.Wider) == 0 }
func waiting(e run.Edits) bool { return len(e.Wider) > 0 }

func TestNetworkEdits(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	w := newWorld(t)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	address := server.Listener.Addr().String()
	allowed, fetch := fmt.Sprintf("network.allow = [%q]", address), "curl -fsS --noproxy '' "+server.URL
	s := w.shell(allowed, "--restart", "always")
	expect := func(want bool, when string) {
		t.Helper()
		if s.succeeds(fetch) != want {
			t.Fatalf("%s, the fetch succeeding is %t", when, !want)
		}
	}

	broken := s.edit(allowed+"\n[limits\n", func(e run.Edits) bool { return e.Error != "" })
	w.contains(broken.Error, "policy.toml:2")
	w.contains(w.belay("status"), "policy broken")
	s.edit("", func(e run.Edits) bool { return strings.Contains(e.Error, "empty") })
	expect(true, "after broken edits")

	s.edit("network.allow = []", settled)
	expect(false, "after a tighter edit")
	suggested := w.belay("policy", "suggest", "dev")
	w.contains(suggested, fmt.Sprintf("%q", address))

	edits := s.edit(suggested, waiting)
	expect(false, "after a wider edit")
	w.contains(w.belay("status", "dev"), `network.allow: + "`+address, "--accept="+edits.ID)
	if r := w.try("policy", "apply", "dev"); r.code != 1 || !strings.Contains(r.stdout, address) {
		t.Errorf("without --accept: %+v", r)
	}

	// No kind of restart takes it for accepted.
	w.signal(w.status("dev").PID, syscall.SIGKILL)
	w.eventually("the restart", func() bool { return w.facts("dev", 2).Booted })
	expect(false, "after a crash")
	w.killSupervisor()
	w.fails(w.try("restart", "dev", "--grace", "0"), 0, "grants more access, so not applied", address)
	expect(false, "after a restart")

	w.fails(w.try("policy", "apply", "dev", "--accept=0badc0de"), 1, "no longer differ")
	w.fails(w.try("policy", "apply", "dev", "--accept="+edits.ID), 0, "accepted: network.allow")
	expect(true, "once accepted")
	if got := w.belay("policy", "suggest", "dev"); got != "" {
		t.Errorf("it still suggests %s", got)
	}
	w.belay("restart", "dev", "--grace", "0")
	if st := w.status("dev"); st.Policy != nil || !s.succeeds("curl -fsS "+server.URL) {
		t.Errorf("after another restart the policy is %+v, or the port is closed", st.Policy)
	}
}

func TestSandboxEditsWaitForARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "FIRST=1", "SECOND=2")
	w.write("outside/file", "")
	s := w.shell("sandbox.env = ['FIRST']")
	const sees = `test "$FIRST$SECOND" = `

	// The agent's own edit.
	s.succeeds(fmt.Sprintf(`printf '[sandbox]\nenv = ["SECOND"]\nread = ["%s"]\n' > policy.toml`, w.path("outside")))
	w.contains(w.try("policy", "apply", "dev").stdout, `waits for belay restart: sandbox.env: - "FIRST"`, `grants more access, so not applied: sandbox.env: + "SECOND"`)
	w.belay("restart", "dev", "--grace", "0")
	if !s.succeeds(sees+`""`) || s.succeeds("cat ../outside/file") {
		t.Error("the restart did not take the tighter part alone")
	}

	w.belay("stop", "dev", "--grace", "0")
	w.fails(w.try("spawn", "dev", "--policy", "policy.toml", "--", "sh"), 1, "has become wider", `sandbox.env: + "SECOND"`, "--accept")
	w.belay("restart", "dev", "--accept")
	if !s.succeeds(sees+"2") || !s.succeeds("cat ../outside/file") {
		t.Error("the restart did not take what was accepted")
	}

	s.edit("sandbox.write = ['.', '../outside']", waiting)
	w.belay("policy", "apply", "dev", "--accept")
	w.belay("restart", "dev", "--grace", "0")
	if !s.succeeds("touch ../outside/made") {
		t.Error("what was accepted before the restart is not in force")
	}
}

func TestAnEditThatOnlyLooksTighterIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/vendor/file", "")
	s := w.shell("sandbox.read = ['vendor']")
	s.edit("sandbox.read = []", settled)
	w.fails(w.try("restart", "dev"), 1, "more access to "+w.path("project/vendor"), "--accept")
	if s.succeeds("touch vendor/made") {
		t.Error("vendor has become writable")
	}
}

func TestTighterLimitsApplyAtOnce(t *testing.T) {
	t.Parallel()
	for file, c := range map[string]struct {
		text   string
		reason lifecycle.Reason
	}{
		"project/policy.toml":                   {"limits.wall = '1ms'", lifecycle.Timeout},
		"state/agents/dev/identity/budget.json": {`{"session_minutes": 0.0001}`, lifecycle.BudgetExhausted},
	} {
		w := newWorld(t)
		w.shell("limits.wall = '1h'")
		w.write(file, c.text)
		if st := w.waitFor("dev", "ended"); st.EndReason != c.reason {
			t.Errorf("after %s it ended as %s", c.text, st.EndReason)
		}
	}
}

func TestBudgetFileEdits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.shell("")
	inForce := func(want int) {
		t.Helper()
		w.eventually(fmt.Sprint("a budget of ", want), func() bool {
			all := events[*run.PolicyChanged](w, "dev")
			return len(all) > 0 && all[len(all)-1].Policy.Budget.MessagesPerHour == want
		})
	}
	shows := func(text string) {
		t.Helper()
		w.eventually(text, func() bool { return strings.Contains(w.belay("status", "dev"), text) })
	}
	w.belay("owner", "budget", "dev", "--messages-per-hour", "5")
	inForce(5)
	w.write("state/agents/dev/identity/budget.json", "{")
	shows("budget.json")
	inForce(5)
	w.write("state/agents/dev/identity/budget.json", `{"messages_per_hour": 50}`)
	shows("grants more access, so not applied: budget.messages_per_hour")
	inForce(5)
	w.fails(w.try("restart", "dev", "--grace", "0"), 0, "grants more access, so not applied")
	w.belay("policy", "apply", "dev", "--accept")
	inForce(50)
}

func TestAPipeInThePolicysPlaceHoldsNothingUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.shell("limits.wall = '1h'")
	w.must(os.Remove(w.path("project/policy.toml")))
	w.must(syscall.Mkfifo(w.path("project/policy.toml"), 0o600))
	w.contains(w.try("policy", "apply", "dev").stdout, "not a regular file")
	w.belay("restart", "dev", "--grace", "0")
}
