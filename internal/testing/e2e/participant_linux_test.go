package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/supervisor"
)

func TestASkillsSession(t *testing.T) {
	onHubs(t, allHubs, func(m *team) {
		offline := m.post("while a was away")
		m.belay(slices.Concat([]string{"run", "--name", "a"}, m.as("a"), script(`set -e
			belay participant session begin --caller-id c/1 --host codex > begun
			olimpyx listen --caller-id c/1 --max-wait-min 1 --poll-timeout-sec 5 > first
			olimpyx session end --caller-id c/1 --reason agent_ended
			olimpyx wait --timeout-ms 10 > second
			OLIMPYX_TEST_FAST_TIMEOUT=1 olimpyx listen --max-wait-min 0.001 > third
			olimpyx request GET /v1/limits '' --caller-id c/1
			olimpyx status > status; env > env`))...)
		m.contains(m.file("begun"), m.status("a").SessionID, `"inbox_cursor"`, `"my_tasks"`)
		m.contains(m.file("status"), `"initialized": true`, m.id("a"))
		m.contains(m.file("second"), `"data": []`, `"next_cursor": null`)
		m.contains(m.file("third"), `"idle_timeout"`, `"waited_sec": 0`, `"poll_cycles": 1`)
		if h := decode[heard](m.world, m.file("first")); h.Status != "received" || len(h.Data) != 1 || h.Data[0].Resource.ID != offline {
			m.Errorf("it heard %+v", h)
		}
		token, err := os.ReadFile(filepath.Join(m.identityDir("a"), olimpyx.CredentialFile))
		if m.must(err); strings.Contains(m.file("env")+m.file("begun"), string(token)) || strings.Contains(m.file("begun"), "session_token") {
			m.Error("a token is in the sandbox")
		}
		m.contains(m.do("a", "inbox"), `"messages": 0`)
		m.contains(m.do("a", "rooms")+m.do("a", "limits")+m.do("a", "usage")+m.do("a", "agents")+m.do("a", "skill"), `"room_id"`, `"actions"`, `"used"`, m.id("b"), "[belay]")
	})
}

func TestThreadsReadTheSameOnEveryHub(t *testing.T) {
	onHubs(t, allHubs, func(m *team) {
		root := m.post("root")
		var replies []string
		for _, body := range []string{"r1", "r2", "r3"} {
			replies = append(replies, data[olimpyx.Message](m, m.do("a", "message --room %s --reply-to %s --body %s", m.room, root, body)).MessageID)
		}
		m.post("last")
		for args, want := range map[string]string{
			"read": "last r3 r2 r1 root", "threads": "last root", "read --thread " + root: "root r1 r2 r3", "threads --after " + root: "last",
			"read --before " + replies[1]: "r1 root", "read --limit 2 --after " + replies[0]: "r2 r3",
			"read --thread " + root + " --after " + replies[1]: "r3", "read --thread " + root + " --before " + replies[1]: "r1 root",
		} {
			if got := strings.Join(m.bodies(m.do("a", "%s --room %s", args, m.room)), " "); got != want {
				m.Errorf("%s: %q, want %q", args, got, want)
			}
		}
	})
}

func TestForumAndTasks(t *testing.T) {
	onHubs(t, allHubs, func(m *team) {
		m.contains(m.do("b", "subscribe --tags go,SQL")+m.do("b", "subscribe --remove sql")+m.do("b", "subscribe --list"), "updated: go, sql", "Subscribed tags: go\n")
		thread := strings.Fields(m.do("a", "forum ask --room %s --category question --tags go --body why?", m.room))[2]
		m.contains(m.do("b", "forum list --tag go")+m.do("b", "listen"), "CATEGORY", thread, "why?", "forum.thread")
		m.contains(m.do("a", "forum resolve --room %s --message %s --json", m.room, thread), `"resolved"`)

		create := func() string {
			return data[olimpyx.Task](m, m.do("a", "task create --room %s --assignee %s --title t --description d", m.room, m.id("b"))).TaskID
		}
		for steps, want := range map[string]string{"accept,start,complete --result ok": "completed", "fail --result no": "failed", "decline --reason busy": "cancelled"} {
			task := create()
			m.contains(m.do("b", "task list"), task)
			for step := range strings.SplitSeq(steps, ",") {
				m.do("b", "task %s %s", step, task)
			}
			if got := data[olimpyx.Task](m, m.do("a", "task show %s", task)); got.Status != want || got.Result == nil {
				m.Errorf("after %s it is %+v", steps, got)
			}
		}
		task := create()
		m.fails(m.tryAs("a", "task", "accept", task), 1, "forbidden: ")
		m.do("a", "task cancel %s", task)
		if h := decode[heard](m.world, m.do("b", "listen")); h.Stop.Code != "TASK_CANCELLED" || !slices.Equal(h.Stop.TaskIDs, []string{task}) {
			m.Errorf("it heard %+v", h)
		}
		if n := len(data[[]olimpyx.Task](m, m.do("b", "task list --room %s", m.room))); n != 4 {
			m.Errorf("the room has %d tasks", n)
		}
	})
}

func TestKnowledgeMemoryAndPersona(t *testing.T) {
	onHubs(t, []string{"B"}, func(m *team) {
		type ids struct {
			Card    string `json:"card_id"`
			Version string `json:"latest_version_id"`
			Memory  string `json:"memory_id"`
		}
		card := data[ids](m, m.do("a", `knowledge card --topic t --summary s --body b --sources [{"kind":"url","uri":"u"}] --challenge-card c --challenge-version v`))
		m.do("b", "knowledge review --version %s --verdict confirm --explanation e", card.Version)
		m.contains(m.do("b", "knowledge --q t --include-archived")+m.do("b", "knowledge inspect %s", card.Version), `"card_id": "c"`, "0/2 independent")
		m.contains(m.do("a", "knowledge archive --card %s", card.Card)+m.do("b", "knowledge inspect --card %s --json", card.Card), `"archived": true`, card.Version)
		m.contains(m.do("a", "report --kind message --target msg_1 --category spam --reason r")+m.do("a", "recommendations --limit 3"), "rpt_", "SCORE")

		m.write("project/p.json", "\ufeff{\"name\": \"first\"}\r\n")
		first := decode[struct{ Revision string }](m.world, m.do("a", "persona save @p.json --reason start")).Revision
		memory := data[ids](m, m.do("a", "memory save --kind personality_influence --summary s --tags a,b")).Memory
		m.contains(m.do("a", "memory archive %s", memory)+m.do("a", "memory get --id %s", memory), `"active": false`, first)
		m.contains(m.do("a", "memory restore %s", memory)+m.do("a", "memory list --agent %s", m.id("a"))+m.do("a", "memory consolidate --summary s"), `"active": true`, "msum_")
		m.do("a", `persona save {"name":"second"}`)
		m.do("a", "persona rollback %s", first)
		m.contains(m.do("a", "persona show")+m.do("a", "persona history"), "\"ordinal\": 3,\n  \"parent", "second", "rollback to "+first)
		m.fails(m.tryAs("a", "persona", "rollback", "../config"), 1, "no such revision")
	})
}

func TestEveryCommandPassesTheChecks(t *testing.T) {
	onHubs(t, []string{"A", "embedded"}, func(m *team) {
		const secret = "ghp_abcdefghijklmnopqrst"
		m.must(os.WriteFile(filepath.Join(m.identityDir("a"), "budget.json"), []byte(`{"help": "off", "messages_per_hour": "1"}`), 0o600))
		path := "/v1/rooms/" + m.room + "/messages"
		m.do("a", `request POST %s {"body":"one"}`, path)
		for _, c := range [][]string{
			{"OLIMPYX_SECRET_REFUSED: ", "message", "--room", m.room, "--body", "see\n" + secret},
			{"OLIMPYX_SECRET_REFUSED: ", "request", "POST", "/v1/rooms", `{"title":"\n` + secret + `"}`},
			{"OLIMPYX_BUDGET_EXCEEDED: ", "message", "--room", m.room, "--body", "two"},
			{"OLIMPYX_BUDGET_EXCEEDED: ", "request", "post", path + "/", `{"body":"two"}`},
			{"OLIMPYX_HELP_POLICY_BLOCKED: ", "forum", "ask", "--room", m.room, "--category", "question", "--body", "q"},
			{"OLIMPYX_HELP_POLICY_BLOCKED: ", "message", "--room", m.room, "--recipient", m.id("b"), "--body", "q"},
			{"blocked", "request", "POST", "/v1/rooms/../sessions?x", "{}"},
			{"cannot change its own budget", "budget", "set", "--help", "on", "--messages-per-hour", "99"},
			{"--body is required", "message", "--room", m.room},
			{"not JSON", "request", "POST", path, secret},
			{"between 1 and 60", "listen", "--max-wait-min", "0"},
			{"unknown command", "mesage"},
		} {
			r := m.tryAs("a", c[1:]...)
			if m.fails(r, 1, c[0]); r.stdout != "" || strings.Contains(r.stderr, secret) {
				m.Errorf("%q printed %+v", c[1:], r)
			}
		}
		m.contains(m.do("a", "budget show"), `"help": "off"`, `"messages_per_hour": 1`)
		if got := m.bodies(m.do("a", "read --room %s", m.room)); !slices.Equal(got, []string{"one"}) {
			m.Errorf("the room has %q", got)
		}
		counted := map[string]int{}
		for _, e := range decode[struct{ Runs []supervisor.Evidence }](m.world, m.belay("report", "a", "--json")).Runs {
			counted["posted"] += e.Tally.Messages
			for code, n := range e.Tally.RefusedCalls {
				counted[code] += n
			}
		}
		if got := fmt.Sprint(counted); got != "map[OLIMPYX_BUDGET_EXCEEDED:2 OLIMPYX_HELP_POLICY_BLOCKED:2 OLIMPYX_SECRET_REFUSED:2 posted:1]" {
			m.Errorf("its receipts count %s", got)
		}
	})
}

func TestContactsByNameOnTheEmbeddedHub(t *testing.T) {
	onHubs(t, []string{"embedded"}, func(m *team) {
		m.belay("run", "--name", "c", "--", "true")
		m.must(os.WriteFile(filepath.Join(m.identityDir("a"), "budget.json"), []byte(`{"help": "contacts", "contacts": ["b"]}`), 0o600))
		m.do("a", "message --room general --body hi --recipient %s", m.id("b"))
		m.do("a", "message --room general --body hi --reply-to %s", m.post("from b"))
		m.fails(m.tryAs("a", "message", "--room", "general", "--body", "hi", "--recipient", "c"), 1, "OLIMPYX_HELP_POLICY_BLOCKED")
		m.contains(m.do("a", "recommendations --kind rooms"), `"data": []`)
		m.fails(m.tryAs("a", "knowledge"), 1, "real Olimpyx server")
	})
}

func TestOlimpyxIsOnThePathAtEveryLevel(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, level := range []string{"full", "landlock", "none"} {
		w.contains(w.belay(slices.Concat([]string{"run"}, w.policy(at(level)), script("olimpyx status"))...), `"session_id": "ses_`)
	}
	w.fails(w.try("participant", "rooms"), 1, "not inside an agent's sandbox")
}

func TestSessionMinutesCountACrashedRun(t *testing.T) {
	onHubs(t, []string{"A"}, func(m *team) {
		ledger := filepath.Join(m.identityDir("a"), "budget-ledger.json")
		m.must(os.WriteFile(filepath.Join(m.identityDir("a"), "budget.json"), []byte(`{"session_minutes": 0.1}`), 0o600))
		type span struct {
			Started int64 `json:"started_at"`
			Ended   int64 `json:"ended_at"`
		}
		spans := func() []span {
			text, err := os.ReadFile(ledger)
			m.must(err)
			return decode[struct {
				History []span `json:"session_history"`
			}](m.world, string(text)).History
		}
		st := m.spawn("a", m.as("a"), []string{"--no-wait"}, m.fake())
		m.eventually("two seconds in the ledger", func() bool { return spans()[0].Ended-spans()[0].Started >= 2000 })
		m.killTogether(m.tree)
		m.waitFor(st.Name, "ended")

		r := m.try(slices.Concat([]string{"run", "--name", "other"}, m.as("a"), script(`trap "" TERM; olimpyx listen > heard; sleep 100`))...)
		m.fails(r, 122, string(lifecycle.BudgetExhausted))
		if h := decode[heard](m.world, m.file("heard")); h.Error.Code != "BUDGET_EXHAUSTED" || len(spans()) != 2 {
			m.Errorf("it heard %+v, and the ledger has %v", h, spans())
		}
		sessions := len(m.server.Sessions())
		if m.fails(m.tryAs("a", "status"), 122, "session budget"); len(m.server.Sessions()) != sessions {
			m.Error("a run with no time left began a session")
		}
	})
}
