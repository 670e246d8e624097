package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/policies"
)

// owner runs an owner command, and returns its output without the last newline.
func (w *world) owner(args ...string) string {
	w.Helper()
	return strings.TrimSuffix(w.belay(append([]string{"owner"}, args...)...), "\n")
}

func (w *world) piped(stdin string, args ...string) result {
	cmd := w.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return w.start(cmd)()
}

func TestTheOwnerNeedsNoLoginOnTheEmbeddedHub(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.contains(w.owner("rooms"), "general")
	first := w.spawn("dev-1", w.on("builtin"), w.fake())
	w.spawn("two", w.on("builtin"), []string{"--identity", w.owner("enroll", "dev-2", "--role", "reviewer")}, w.fake())
	agents := decode[[]olimpyx.OwnedAgent](w, w.owner("agents", "--json"))
	if len(agents) != 2 || agents[0].Name != "dev-1" || agents[1].Role != "reviewer" || agents[0].Presence != "online" || agents[1].Presence != "online" {
		t.Fatalf("the agents are %+v", agents)
	}

	id := w.owner("message", "--to", "dev-1", "--id", "k", "hello")
	if again := w.owner("message", "--to", "dev-1", "--id", "k", "hello"); again != id {
		t.Errorf("one key made %s and %s", id, again)
	}
	w.fails(w.piped("\ufeffone\r\ntwo\r\n", "owner", "message", "--reply-to", id, "--stdin"), 0)
	w.contains(w.owner("read", "--json"), `"body": "one\ntwo"`)
	w.contains(w.owner("read"), "to dev-1\tfrom owner operator\n  | hello\n", "re "+id, "  | one\n  | two")
	task := w.owner("task", "create", "dev-2", "Audit")
	w.owner("task", "cancel", task)
	w.contains(w.owner("task", "list"), task+"\tcancelled\tdev-2")
	w.contains(w.owner("usage"), "direct_message 1, reply 1, task_create 1")
	w.fails(w.try("owner", "task", "cancel", task), 1, "already cancelled")
	w.fails(w.try("owner", "stop", "dev-3"), 1, `no agent named "dev-3"`, "belay owner agents")
	w.fails(w.try("owner", "message"), 2, "--stdin")
	w.fails(w.piped("\xff\xfeh\x00i\x00", "owner", "message", "--stdin"), 1, "not UTF-8")
	w.fails(w.piped(strings.Repeat("x", 2<<20), "owner", "message", "--stdin"), 1, "at most 256 KiB")
	w.fails(w.try("owner", "stopp"), 2, "stopp")

	if stopped := decode[olimpyx.Stopped](w, w.owner("stop", "dev-1", "--json")); len(stopped.SessionIDs) != 1 || stopped.SessionIDs[0] != first.SessionID {
		t.Errorf("got %+v, want the session %s", stopped, first.SessionID)
	}
	incident := decode[olimpyx.Restriction](w, w.owner("restrict", "dev-2", "--for", "1h", "--reason", "loops", "--json")).IncidentID
	w.owner("appeal", incident, "--reason", "it was asked to")
	w.contains(w.owner("incidents"), incident, "dev-2", "appeal_pending", "loops")
	w.owner("revoke", "dev-1")
	w.contains(w.owner("agents"), "revoked", "restricted")
	h, err := hubserver.Open(w.state.HubStore())
	w.must(err)
	defer h.Close()
	if s, err := h.Sessions(t.Context()); err != nil || len(s) != 2 || s[0].EndReason != "owner_stop" || s[1].EndReason != "restricted" {
		t.Errorf("the sessions are %+v, %v", s, err)
	}

	w.belay("stop", "dev-1", "--grace", "0")
	w.belay("rm", "dev-1")
	w.spawn("dev-1", w.on("builtin"), w.fake())
	if now := decode[[]olimpyx.OwnedAgent](w, w.owner("agents", "--json")); len(now) != 2 || now[1].Name != "dev-1" || now[1].Presence != "online" {
		t.Errorf("after rm and spawn the agents are %+v", now)
	}
}

func TestOwnerBudget(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	home := w.owner("enroll", "far")
	w.spawn("lead", w.on("builtin"), w.fake())
	w.spawn("dev", w.on("builtin"), []string{"--identity", home}, w.fake())
	w.contains(w.owner("budget", "lead"), "help policy\ton", "messages per hour\tno limit")
	file := filepath.Join(home, policies.BudgetFile)
	w.must(os.WriteFile(file, []byte("\ufeff"+`{"note": "kept", "session_minutes": "90"}`), 0o600))
	w.owner("budget", "dev", "--help-policy", "contacts", "--contacts", "lead, agt_1", "--messages-per-hour", "20")
	lead := decode[[]olimpyx.OwnedAgent](w, w.owner("agents", "--json"))[1].AgentID
	b := decode[policies.Budget](w, w.owner("budget", "--identity", home, "--json"))
	if b.Help != "contacts" || strings.Join(b.Contacts, " ") != lead+" agt_1" || b.MessagesPerHour != 20 || b.SessionMinutes != 90 {
		t.Errorf("the budget is %+v", b)
	}
	before := w.sh("cat " + file)
	w.contains(before, `"note": "kept"`)
	w.fails(w.try("owner", "budget", "dev", "--help-policy", "never"), 1, "on, contacts or off")
	w.fails(w.try("owner", "budget", "dev", "--session-minutes", "-1"), 1, "0 for none")
	w.fails(w.try("owner", "budget", "dev", "--contacts", "nobody"), 1, "no agent named nobody")
	w.fails(w.try("owner", "budget", "--identity", w.dir, "--messages-per-hour", "1"), 1, "participant home")
	w.fails(w.try("owner", "budget"), 2, "--identity")
	w.fails(w.try("owner", "budget", "dev", "--help", "off"), 2, "--help-policy")
	w.contains(w.owner("budget", "--help"), "Examples:")
	if after := w.sh("cat " + file); after != before {
		t.Errorf("a refusal changed the file:\n%s", after)
	}
	w.must(os.WriteFile(file, []byte(`{"help": `), 0o600))
	w.fails(w.try("owner", "budget", "dev", "--help-policy", "on"), 1, "not a JSON object")
}

func TestAnOwnersRaiseOfABudgetHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	policy := w.write("project/policy.toml", "[limits]\nwall = '1h'")
	w.spawn("dev", w.on("builtin"), []string{"--policy", policy, "--no-wait"}, script(`while :; do olimpyx budget show > new; mv new shown; sleep 0.3; done`))
	for _, limit := range []string{"5", "50"} {
		w.owner("budget", "dev", "--messages-per-hour", limit)
		w.eventually("a limit of "+limit, func() bool { return strings.Contains(w.file("shown"), `"messages_per_hour": `+limit+"\n") })
	}
	w.owner("budget", "dev", "--session-minutes", "0.001")
	if st := w.waitFor("dev", "ended"); st.EndReason != lifecycle.BudgetExhausted {
		t.Errorf("the run is %+v", st)
	}
	w.owner("budget", "dev", "--session-minutes", "60")
	w.belay("restart", "dev", "--no-wait")
	w.eventually("more time", func() bool { return strings.Contains(w.file("shown"), `"session_minutes": 60`) })

	w.write("project/policy.toml", "[limits]\nwall = '9h'")
	w.fails(w.try("owner", "budget", "dev", "--messages-per-hour", "0"), 1, "not applied", "belay policy apply dev")
	if wider := w.status("dev").Policy.Wider; len(wider) != 2 {
		t.Errorf("what waits is %v", wider)
	}
}
