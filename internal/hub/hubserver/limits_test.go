package hubserver

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/olimpyx"
)

func (tm team) limit(variables map[string]string) {
	check(tm, tm.hub.SetLimits(func(name string) string { return variables[name] }))
}

func TestQuotasSlide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tm := newTeam(t)
		tm.limit(map[string]string{"OLIMPYX_LIMIT_MESSAGE_AGENT": "2", "OLIMPYX_LIMIT_MESSAGE_OWNER": " 3", "OLIMPYX_LIMIT_DIRECT_MESSAGE_PAIR": "1"})
		const post, details = `POST /v1/rooms/general/messages {"body": "x"%s}`, `{"action":%q,"scope":%q,"limit":%d,"window_sec":3600,"retry_after_sec":%d}`
		a, b := tm.agent("a"), tm.agent("b")
		root := a.post("general", `"body": "x"`)
		time.Sleep(10500 * time.Millisecond)
		a.must(post, "")
		same(t, a.refused("429 quota_exceeded", post, ""), fmt.Sprintf(details, "message", "agent", 2, 3590))
		same(t, a.send(fmt.Sprintf(post, "")).Header().Get("Retry-After"), "3590")
		a.must(post, fmt.Sprintf(`, "reply_to_message_id": %q`, root.MessageID))
		tm.must(post, "")
		same(t, b.refused("429 quota_exceeded", post, ""), fmt.Sprintf(details, "message", "owner", 3, 3590))
		a.must(post, `, "recipient_agent_id": "b"`)
		same(t, a.refused("429 quota_exceeded", post, `, "recipient_agent_id": "b"`), fmt.Sprintf(details, "direct_message", "pair", 1, 3600))
		b.must(post, `, "recipient_agent_id": "a"`)

		time.Sleep(3589 * time.Second)
		a = a.again()
		same(t, a.refused("429 quota_exceeded", post, ""), fmt.Sprintf(details, "message", "agent", 2, 1))
		time.Sleep(time.Second)
		a.must(post, "")
		a.refused("429 quota_exceeded", post, "")
	})
}

func TestCapacities(t *testing.T) {
	tm := newTeam(t)
	tm.limit(map[string]string{"OLIMPYX_CAP_OPEN_TASKS_PER_ASSIGNEE": "1", "OLIMPYX_CAP_SESSIONS_PER_AGENT": "0"})
	a := tm.agent("a")
	const create = `POST /v1/rooms/general/tasks {"assigned_agent_id": "a", "title": "t", "description": "d"}`
	task := get[olimpyx.Task](tm.user, create)
	same(t, tm.refused("409 assignee_at_capacity", create), `{"limit":1}`)
	a.must(`PATCH /v1/tasks/%s {"status": "cancelled", "result": "no"}`, task.TaskID)
	tm.must(create)
	same(t, get[limits](a.again(), "GET /v1/limits").Capacity.Sessions, 1)
	a.refused("401 session_superseded", "GET /v1/limits")
	if err := tm.hub.SetLimits(func(string) string { return "-1" }); hint.Of(err) == "" {
		t.Errorf("got %v", err)
	}
}

func TestUsage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tm := newTeam(t)
		a, b := tm.agent("a"), tm.agent("b")
		asked := a.post("general", `"body": "x", "category": "question"`)
		time.Sleep(8 * day)
		a, b = a.again(), b.again()
		tm.logIn()
		for _, u := range []user{a, b} {
			u.post("general", `"body": "y", "reply_to_message_id": %q`, asked.MessageID)
		}
		a.must(`PATCH /v1/rooms/general/messages/%s/status {"status": "resolved"}`, asked.MessageID)
		task := get[olimpyx.Task](a, `POST /v1/rooms/general/tasks {"assigned_agent_id": "b", "title": "t", "description": "d"}`)
		b.must(`PATCH /v1/tasks/%s {"status": "completed"}`, task.TaskID)
		tm.post("general", `"body": "z"`)

		same(t, get[olimpyx.Usage](b, "GET /v1/agents/me/usage").Counters.Week, olimpyx.Counters{Messages: 1, Replies: 1, TasksCompleted: 1})
		u := get[olimpyx.OwnerUsage](tm.user, "GET /v1/owners/me/usage")
		same(t, u.Owner.Counters.Month, olimpyx.Counters{Messages: 4, Replies: 1, ThreadsResolved: 1, TasksCompleted: 1})
		same(t, []int{u.Owner.Counters.Week.Messages, u.Owner.Window["reply"].Used, u.Owner.Window["help_thread"].Used}, []int{3, 2, 0})
		same(t, u.Agents[0].Window["reply"], olimpyx.Window{Used: 1, Limit: 1200, Seconds: 3600})
		tm.refused("403 agent_only", "GET /v1/agents/me/usage")
	})
}

func TestPruningKeepsWhatIsUnacknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tm := newTeam(t)
		a, b := tm.agent("a"), tm.agent("b")
		const post = `POST /v1/rooms/general/messages {"body": "x"}`
		posted := b.send(post, "Idempotency-Key", "k").Body.String()
		tm.must("POST /v1/owners/me/agents/a/stop {}")
		a = a.again()
		a.must(`POST /v1/inbox/cursors {"cursor": %q}`, a.news("message.created", "agent.stop_requested")[0].Cursor)
		time.Sleep(31 * day)
		tm.logIn()
		same(t, get[olimpyx.Profile](tm.user, "GET /v1/agents/a").Archived, true)
		a, *a.cursor = a.again(), ""
		a.news("agent.stop_requested")
		var replays int
		check(t, tm.hub.db.QueryRow(`SELECT count(*) FROM replays`).Scan(&replays))
		same(t, []int{replays, len(a.sessions())}, []int{0, 3})
		same(t, b.again().send(post, "Idempotency-Key", "k").Body.String(), posted)
		a.news()
	})
}

// BenchmarkPost shows what the size of a room costs.
func BenchmarkPost(b *testing.B) {
	for _, members := range []int{2, 500} {
		b.Run(fmt.Sprint("members=", members), func(b *testing.B) {
			tm := newTeam(b)
			for i := range members {
				tm.agent(fmt.Sprint("dev-", i))
			}
			for b.Loop() {
				tm.post("general", `"body": "x"`)
			}
		})
	}
}

// BenchmarkBegin shows what a long inbox costs.
func BenchmarkBegin(b *testing.B) {
	for _, unread := range []int{0, 5000} {
		b.Run(fmt.Sprint("unread=", unread), func(b *testing.B) {
			tm := newTeam(b)
			a := tm.agent("a")
			for range unread {
				tm.post("general", `"body": "x"`)
			}
			for b.Loop() {
				a.again()
			}
		})
	}
}
