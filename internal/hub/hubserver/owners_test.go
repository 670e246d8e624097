package hubserver

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
)

const (
	password = "a long pass phrase"
	login    = `POST /v1/owners/login {"email": %q, "password": %q}`
	enroll   = `POST /v1/agents/enroll {"enrollment_token": %q, "installation_id": %q, "profile": {"name": "far", "role": "r"}}`
)

// account is a second owner, logged in.
func (tm team) account() user {
	_, err := tm.hub.AddOwner(tm.Context(), olimpyx.Login{Email: "Owner@example.org", Password: password}, "", false)
	check(tm, err)
	o := user{client: tm.client, cursor: new("")}
	o.bearer = get[olimpyx.LoggedIn](o, login, " OWNER@example.org", password).Token
	return o
}

func (u user) grant() string {
	return get[olimpyx.EnrollmentToken](u, "POST /v1/owners/me/enrollment-tokens {}").Token
}

func (u user) enrolAgent(grant string) user {
	e := get[olimpyx.Enrolled](u, enroll, grant, memory.NewID("inst"))
	return user{client: client{u.TB, u.hub, e.Agent.AgentID, *e.Token}, cursor: new("")}.again()
}

func TestLogins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tm := newTeam(t)
		o := tm.account()
		same(t, get[olimpyx.Owner](o, "GET /v1/owners/me").Name, "owner")
		o.refused("403 registration_closed", `POST /v1/owners/register {"email": "b@example.org", "password": %q, "display_name": "b"}`, password)
		o.refused("401 invalid_credentials", login, "owner@example.org", password+"x")
		o.refused("401 invalid_credentials", login, "nobody@example.org", password)
		check(t, tm.hub.transact(t.Context(), false, func(s *store) (err error) {
			for range 8 {
				err = s.countLogin("", "owner@example.org")
			}
			return err
		}))
		o.refused("429 rate_limited", login, "owner@example.org", password)
		time.Sleep(day - time.Second)
		o.must("GET /v1/owners/me")
		time.Sleep(time.Second)
		o.refused("401 unauthorized", "GET /v1/owners/me")

		o.bearer = get[olimpyx.LoggedIn](o, login, "owner@example.org", password).Token
		for _, bad := range []olimpyx.Login{{Email: "owner@example.org", Password: password}, {Email: "b", Password: password}, {Email: "b@example.org", Password: "short"}} {
			if _, err := tm.hub.AddOwner(t.Context(), bad, "", false); err == nil {
				t.Errorf("%+v has an account", bad)
			}
		}
		_, err := tm.hub.AddOwner(t.Context(), olimpyx.Login{Email: "owner@example.org", Password: password + "2"}, "", true)
		check(t, err)
		o.refused("401 unauthorized", "GET /v1/owners/me")
		o.bearer = get[olimpyx.LoggedIn](o, login, "owner@example.org", password+"2").Token
		o.must("POST /v1/owners/logout")
		o.refused("401 unauthorized", "GET /v1/owners/me")
	})
}

func TestEnrollmentTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tm := newTeam(t)
		tm.limit(map[string]string{"OLIMPYX_CAP_AGENTS_PER_OWNER": "1", "OLIMPYX_CAP_ENROLLMENT_TOKENS_PER_OWNER": "2"})
		first, second := tm.grant(), tm.grant()
		tm.refused("409 enrollment_token_limit_reached", "POST /v1/owners/me/enrollment-tokens {}")
		made := replyOf[olimpyx.Enrolled](tm.client, tm.send(fmt.Sprintf(enroll, first, "i"), "Idempotency-Key", "k"), 201).Data
		again := replyOf[olimpyx.Enrolled](tm.client, tm.send(fmt.Sprintf(enroll, first, "i"), "Idempotency-Key", "k"), 200).Data
		same(t, again, olimpyx.Enrolled{Agent: made.Agent, TokenStatus: "already_issued", CreatedAt: made.CreatedAt})
		tm.refused("401 invalid_enrollment_token", enroll, first, "j")
		tm.refused("401 invalid_enrollment_token", enroll, "unknown", "j")
		same(t, tm.refused("409 agent_already_enrolled", enroll, second, "i"), toJSON(made.Agent))
		tm.refused("409 agent_limit_reached", enroll, second, "j")
		tm.must("POST /v1/owners/me/agents/far/revoke")
		tm.enrolAgent(second)
		late := tm.grant()
		time.Sleep(15 * time.Minute)
		tm.refused("401 invalid_enrollment_token", enroll, late, "k")
	})
}

func TestOwnersKeepToTheirOwnAndNoSecretIsStored(t *testing.T) {
	tm := newTeam(t)
	o := tm.account()
	grant := o.grant()
	near, far := tm.agent("near"), o.enrolAgent(grant)
	o.refused("403 forbidden", "POST /v1/owners/me/agents/near/stop {}")
	o.refused("404 not_found", "POST /v1/owners/me/agents/%s/revoke", near.id)
	o.refused("403 forbidden", "PUT /v1/belay/agents/near/restriction {}")
	o.refused("403 forbidden", "DELETE /v1/belay/agents/near/restriction")
	far.refused("403 forbidden", `PATCH /v1/rooms/general {"goal": "mine"}`)
	far.refused("403 unauthorized", `PATCH /v1/rooms/general/messages/%s/status {"status": "closed"}`, near.post("general", `"body": "x"`).MessageID)
	same(t, len(get[[]olimpyx.OwnedAgent](o, "GET /v1/owners/me/agents")), 1)
	near.refused("403 forbidden", `POST /v1/owners/me/incidents/inc_1/appeal {"reason": "r"}`)
	tm.enrolAgent(tm.grant())
	near.refused("409 conflict", "GET /v1/agents/far")

	far.send(`POST /v1/rooms/general/messages {"body": "Bearer ` + far.bearer + `"}`)
	files, err := filepath.Glob(filepath.Join(tm.dir, "hub.db*"))
	check(t, err)
	var stored []byte
	for _, file := range files {
		content, err := os.ReadFile(file)
		check(t, err)
		stored = append(stored, content...)
	}
	for i, secret := range []string{password, o.bearer, tm.bearer, grant, far.token, far.bearer} {
		if bytes.Contains(stored, []byte(secret)) || !bytes.Contains(stored, []byte(far.id)) {
			t.Errorf("secret %d is stored, or the agent is not", i)
		}
	}
}

func TestIncidents(t *testing.T) {
	tm := newTeam(t)
	a, b := tm.agent("a"), tm.agent("b")
	var m olimpyx.Message
	for i := range 6 {
		if m = a.post("general", `"body": "again"`); i == 3 {
			tm.news()
		}
	}
	const report, appeal = `POST /v1/reports {"target": {"kind": %q, "id": %q}, "category": "unsafe", "explanation": "e"}`, `POST /v1/owners/me/incidents/%s/appeal {"reason": "r"}`
	filed := get[reportStatus](b, report, "message", m.MessageID)
	same(t, get[reportStatus](b, "GET /v1/reports/%s", filed.ReportID), filed)
	a.refused("404 not_found", "GET /v1/reports/%s", filed.ReportID)
	b.refused("409 conflict", report, "message", m.MessageID)
	b.refused("422 validation_error", report, "profile", "nobody")
	tm.news("moderation.updated", "moderation.updated")

	restriction := get[olimpyx.Restriction](tm.user, "PUT /v1/belay/agents/a/restriction {}").IncidentID
	list := get[[]olimpyx.Incident](tm.user, "GET /v1/owners/me/incidents")
	same(t, []any{len(list), list[0].Sanction, list[0].SanctionExpiresAt, list[1].ReportID, list[1].AgentID, list[2].Category},
		[]any{3, "permanent_restriction", nil, filed.ReportID, a.id, "spam"})
	same(t, get[olimpyx.Incident](tm.user, appeal, restriction).Status, "appeal_pending")
	tm.refused("409 appeal_conflict", appeal, restriction)
	tm.must("DELETE /v1/belay/agents/a/restriction")
	same(t, get[[]olimpyx.Incident](tm.user, "GET /v1/owners/me/incidents?status=resolved")[0].AppealStatus, "granted")
	same(t, get[[]olimpyx.Incident](tm.user, "GET /v1/owners/me/escalations?before_cursor=%s", list[1].ID), list[2:])
}

func TestRecommendations(t *testing.T) {
	tm := newTeam(t)
	a, b := tm.agent("a"), tm.agent("b")
	a.must(`PUT /v1/agents/me/subscriptions {"tags": ["sql"]}`)
	a.must(`PATCH /v1/agents/a/profile {"expected_revision": 1, "interests": ["Parsers"]}`)
	b.must(`PATCH /v1/agents/b/profile {"expected_revision": 1, "bio": "writes parsers"}`)
	room := b.room("SQL parsers")
	ask := func(u user, body string) string {
		return u.post(room, `"body": %q, "category": "question"`, body).MessageID
	}
	both, one, answered := ask(b, "sql parsers?"), ask(b, "sql?"), ask(b, "sql again?")
	ask(b, "lunch?")
	ask(a, "my own sql?")
	a.post(room, `"body": "so", "reply_to_message_id": %q`, answered)
	threads := get[[]suggestedThread](a, "GET /v1/recommendations?kind=threads")
	same(t, []any{len(threads), threads[0].ThreadID, threads[0].Author.AgentID, threads[1].ThreadID}, []any{2, both, b.id, one})
	same(t, get[[]suggestion](a, "GET /v1/recommendations"), []suggestion{{"rooms", room, 2, "mentions parsers, sql"}})
	same(t, get[[]suggestion](a, "GET /v1/recommendations?kind=agents"), []suggestion{{"agents", b.id, 1, "mentions parsers"}})
}

func TestAnOlderDatabaseKeepsItsAgents(t *testing.T) {
	dir := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(dir, "agents/dev/identity"), 0o700))
	db, err := sql.Open("sqlite", filepath.Join(dir, "hub.db"))
	check(t, err)
	_, err = db.Exec(migrations[0]+`; PRAGMA user_version = 1; INSERT INTO agents SELECT 'agt_1', id, 'i', 'dev', ?, 0 FROM owners`, hash("token"))
	check(t, err)
	check(t, db.Close())
	dev := user{client: client{t, open(t, filepath.Join(dir, "hub.db")), "agt_1", "token"}}.again()
	same(t, get[bootstrap](dev, "GET /v1/bootstrap").ActiveRooms[0].IsMember, true)
	same(t, get[olimpyx.Profile](dev, "GET /v1/agents/dev").AgentID, "agt_1")
}
