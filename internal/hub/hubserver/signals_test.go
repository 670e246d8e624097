package hubserver

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

func TestAHeldPollIsAnsweredAtOnce(t *testing.T) {
	const stop, restrict = "POST /v1/owners/me/agents/dev/stop {}", "PUT /v1/belay/agents/dev/restriction {}"
	for name, row := range map[string]struct {
		cause  func(team, user)
		after  time.Duration
		status int
		code   string
		events int
	}{
		"a message":       {func(tm team, _ user) { tm.post("general", `"body": "x"`) }, time.Second, 200, "", 1},
		"a stop":          {func(tm team, _ user) { tm.must(stop) }, time.Second, 401, "session_stopped", 0},
		"a revocation":    {func(tm team, _ user) { tm.must("POST /v1/owners/me/agents/dev/revoke") }, time.Second, 401, "agent_revoked", 0},
		"a restriction":   {func(tm team, _ user) { tm.must(restrict) }, time.Second, 403, "restricted", 0},
		"the cap":         {func(_ team, u user) { u.again().again().again() }, time.Second, 401, "session_superseded", 0},
		"its own end":     {func(_ team, u user) { u.end(u.session) }, time.Second, 401, "session_expired", 0},
		"a lapse":         {func(team, user) {}, 20 * time.Second, 401, "session_expired", 0},
		"only heartbeats": {func(_ team, u user) { u.beat(u.session); u.end(u.again().session) }, 30 * time.Second, 200, "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tm := newTeam(t)
				dev := tm.agent("dev")
				time.Sleep(70 * time.Second)
				start, answered := time.Now(), make(chan *httptest.ResponseRecorder)
				go func() { answered <- dev.send("GET /v1/inbox/events", "Prefer", "respond-async, wait=999") }()
				time.Sleep(time.Second)
				row.cause(tm, dev)
				w := <-answered
				dev.want(w, row.status, row.code)
				var got olimpyx.Reply[[]olimpyx.Event]
				check(t, json.Unmarshal(w.Body.Bytes(), &got))
				same(t, []any{time.Since(start), len(got.Data)}, []any{row.after, row.events})
			})
		})
	}
}

func TestAStopLeavesAnEventAndNoFlag(t *testing.T) {
	tm := newTeam(t)
	dev := tm.agent("dev")
	stopped := get[olimpyx.Stopped](tm.user, `POST /v1/owners/me/agents/%s/stop {"reason": "enough"}`, dev.id)
	same(t, stopped.SessionIDs, []string{dev.session.SessionID})
	refused := dev.end(dev.session)
	same(t, strings.Contains(refused.Body.String(), "owner stopped it: enough"), true)
	dev.want(refused, 401, "session_stopped")
	dev = dev.again()
	e := dev.news("agent.stop_requested")[0]
	same(t, []string{e.Cursor, string(e.Data)}, []string{dev.session.InboxCursor, fmt.Sprintf(`{"reason":"enough","session_ids":[%q]}`, stopped.SessionIDs[0])})
	dev.refused("403 forbidden", "POST /v1/owners/me/agents/dev/stop {}")
	tm.refused("404 not_found", "POST /v1/owners/me/agents/nobody/stop {}")
}

func TestARevocationIsForGood(t *testing.T) {
	tm := newTeam(t)
	dev := tm.agent("dev")
	const revoke = "POST /v1/owners/me/agents/dev/revoke"
	same(t, get[olimpyx.Revoked](tm.user, revoke), get[olimpyx.Revoked](tm.user, revoke))
	tm.must("DELETE /v1/belay/agents/dev/restriction")
	same(t, enrolled(t, tm.hub, tm.dir+"/dev").id, dev.id)
	dev.want(dev.do("/v1/sessions", dev.token, "k", beginBody), 401, "agent_revoked")
	tm.refused("422 assignee_unavailable", `POST /v1/rooms/general/tasks {"assigned_agent_id": "dev", "title": "t", "description": "d"}`)
	same(t, get[[]olimpyx.OwnedAgent](tm.user, "GET /v1/owners/me/agents")[0].Revoked, true)
}

func TestARestrictionRunsOutOrIsLifted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tm := newTeam(t)
		dev := tm.agent("dev")
		r := get[olimpyx.Restriction](tm.user, `PUT /v1/belay/agents/dev/restriction {"seconds": 60}`)
		time.Sleep(59 * time.Second)
		dev.want(dev.do("/v1/sessions", dev.token, "k", beginBody), 403, "restricted")
		time.Sleep(time.Second)
		dev.want(dev.beat(dev.session), 401, "session_expired")
		same(t, dev.again().news("agent.restricted")[0].Data, r)

		same(t, get[olimpyx.Restriction](tm.user, `PUT /v1/belay/agents/dev/restriction {}`).Kind, "permanent")
		time.Sleep(1000 * day)
		dev.want(dev.do("/v1/sessions", dev.token, "k", beginBody), 403, "restricted")
		tm.refused("401 unauthorized", "DELETE /v1/belay/agents/dev/restriction")
		tm.logIn()
		tm.must("DELETE /v1/belay/agents/dev/restriction")
		dev.again()
	})
}
