package hubserver

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

const (
	beginBody = `{"installation_id": "inst-1", "host": {"kind": "codex"}, "persona_revision": 1}`
	beatBody  = `{"observed_at": "2026-01-01T10:00:00.000Z"}`
	endBody   = `{"reason": "shutdown"}`
	serverURL = "unix:../hub.sock"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string) *Hub {
	t.Helper()
	h, err := Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, h.Close()) })
	return h
}

// A client is one enrolled agent.
type client struct {
	testing.TB
	hub       *Hub
	id, token string
}

func newClient(t *testing.T) client {
	return enrolled(t, open(t, filepath.Join(t.TempDir(), "hub.db")), t.TempDir())
}

func enrolled(t testing.TB, h *Hub, home string) client {
	t.Helper()
	check(t, h.Enrol(t.Context(), home, "dev", serverURL))
	config, token, err := readHome(home)
	check(t, err)
	return client{t, h, config.AgentID, token}
}

// do makes a POST, or a GET if there is no body.
func (c client) do(path, token, key, body string) *httptest.ResponseRecorder {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	r := httptest.NewRequest(method, path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Idempotency-Key", key)
	w := httptest.NewRecorder()
	c.hub.ServeHTTP(w, r)
	return w
}

func (c client) want(w *httptest.ResponseRecorder, status int, code string) {
	c.Helper()
	var f olimpyx.Failure
	check(c, json.Unmarshal(w.Body.Bytes(), &f))
	if w.Code != status || f.Error.Code != code || code != "" && (f.Error.RequestID == "" || f.Error.Details[0] != '[') {
		c.Fatalf("got %d %s, want %d %s", w.Code, w.Body, status, code)
	}
}

func replyOf[T any](c client, w *httptest.ResponseRecorder, status int) (r olimpyx.Reply[T]) {
	c.Helper()
	c.want(w, status, "")
	check(c, json.Unmarshal(w.Body.Bytes(), &r))
	return r
}

func (c client) begin(key string) olimpyx.Begun {
	c.Helper()
	return replyOf[olimpyx.Begun](c, c.do("/v1/sessions", c.token, key, beginBody), 201).Data
}

func (c client) beat(s olimpyx.Begun) *httptest.ResponseRecorder {
	return c.do("/v1/sessions/"+s.SessionID+"/heartbeat", *s.Token, "", beatBody)
}

func (c client) end(s olimpyx.Begun) *httptest.ResponseRecorder {
	return c.do("/v1/sessions/"+s.SessionID+"/end", *s.Token, "", endBody)
}

func (c client) endByKey(key string) olimpyx.EndedByKey {
	c.Helper()
	return replyOf[olimpyx.EndedByKey](c, c.do(olimpyx.EndByKeyPath, c.token, "", `{"begin_key": "`+key+`", "reason": "shutdown"}`), 200).Data
}

func (c client) sessions() []Session {
	c.Helper()
	list, err := c.hub.Sessions(c.Context())
	check(c, err)
	return list
}

func TestOrderOfChecks(t *testing.T) {
	c := newClient(t)
	s, other := c.begin("1"), c.begin("2")
	own := "/v1/sessions/" + s.SessionID
	for _, row := range []struct {
		path, token, key, body string
		status                 int
		code                   string
	}{
		{"/v1/sessions", "bad", "", "{", 400, "request_error"},
		{"/v1/sessions", "bad", "", strings.Repeat(" ", maxBody) + beginBody, 413, "request_error"},
		{"/v1/sessions", "bad", "", "{}", 400, "validation_error"},
		{"/v1/sessions", "bad", "", "[]", 400, "validation_error"},
		{"/v1/sessions", "bad", "", strings.Replace(beginBody, "codex", "vim", 1), 400, "validation_error"},
		{"/v1/sessions", "bad", "", beginBody, 401, "unauthorized"},
		{"/v1/sessions", *s.Token, "", beginBody, 403, "forbidden"},
		{"/v1/sessions", c.token, "", beginBody, 400, "idempotency_key_required"},
		{"/v1/sessions", c.token, strings.Repeat("k", 129), beginBody, 400, "idempotency_key_required"},
		{"/v1/sessions", c.token, "1", strings.Replace(beginBody, "codex", "other", 1), 409, "idempotency_conflict"},
		{own + "/heartbeat", "bad", "", `{"observed_at": "2026-01-01T10:00:00+01:00"}`, 400, "validation_error"},
		{own + "/heartbeat", *other.Token, "", beatBody, 403, "forbidden"},
		{own + "/end", *s.Token, "", `{"reason": "superseded"}`, 400, "validation_error"},
		{own + "/end", c.token, "", endBody, 403, "forbidden"},
		{own + "/end", *other.Token, "", endBody, 403, "forbidden"},
		{olimpyx.EndByKeyPath, c.token, "", endBody, 400, "validation_error"},
		{olimpyx.EndByKeyPath, *s.Token, "", `{"begin_key": "2", "reason": "shutdown"}`, 403, "forbidden"},
		{"/v1/inbox/events", "", "", "", 401, "unauthorized"},
		{"/v1/inbox/events", c.token, "", "", 403, "forbidden"},
		{"/v1/nothing", *s.Token, "", "", 404, "not_found"},
		{"/health/live", "", "", "", 200, ""},
		{"/health/ready", "", "", "", 200, ""},
	} {
		c.want(c.do(row.path, row.token, row.key, row.body), row.status, row.code)
	}
	if list := c.sessions(); len(list) != 2 || !list[0].Live || !list[1].Live {
		t.Errorf("refusals changed the sessions: %+v", list)
	}
}

func TestRepeatedBeginGivesNoToken(t *testing.T) {
	c := newClient(t)
	s := c.begin("k")
	w := c.do("/v1/sessions", c.token, "k", strings.Replace(beginBody, `"inst-1"`, `" inst-1 ", "unknown": 1`, 1))
	again := replyOf[olimpyx.Begun](c, w, 200).Data
	if again.SessionID != s.SessionID || again.TokenStatus != "already_issued" || !strings.Contains(w.Body.String(), `"session_token":null`) {
		t.Errorf("got %s", w.Body)
	}
	if other := enrolled(t, c.hub, t.TempDir()).begin("k"); other.SessionID == s.SessionID {
		t.Error("two agents share a key")
	}
}

func TestExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t)
		s := c.begin("1")
		time.Sleep(90*time.Second - time.Nanosecond)
		c.want(c.beat(s), 200, "")
		time.Sleep(90*time.Second - time.Nanosecond)
		c.want(c.do("/v1/inbox/events", *s.Token, "", ""), 200, "")
		time.Sleep(time.Nanosecond)
		c.want(c.beat(s), 401, "session_expired")
		c.want(c.end(s), 401, "session_expired")
		if got := c.sessions()[0]; got != (Session{ID: s.SessionID, AgentID: c.id}) {
			t.Errorf("got %+v", got)
		}

		s = c.begin("2")
		for range 24*60 - 1 {
			time.Sleep(time.Minute)
			c.want(c.beat(s), 200, "")
		}
		time.Sleep(time.Minute)
		c.want(c.beat(s), 401, "session_expired")
	})
}

func TestEndKeepsItsExactTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t)
		s := c.begin("1")
		time.Sleep(1234 * time.Nanosecond)
		arrived := time.Now()
		c.want(c.end(s), 200, "")
		time.Sleep(time.Second)
		c.want(c.end(s), 401, "session_expired")
		if got := c.sessions()[0]; got.Live || got.EndReason != "shutdown" || !got.EndedAt.Equal(arrived) {
			t.Errorf("got %+v, want an end at %v", got, arrived)
		}
	})
}

func TestCapCountsOnlyLiveSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t)
		stale := c.begin("0")
		time.Sleep(90 * time.Second)
		bystander := enrolled(t, c.hub, t.TempDir()).begin("1")
		first, second, _ := c.begin("1"), c.begin("2"), c.begin("3")
		c.want(c.beat(first), 200, "")
		c.begin("4")
		c.want(c.beat(first), 401, "session_superseded")
		c.want(c.beat(stale), 401, "session_expired")
		c.want(c.beat(second), 200, "")
		c.want(c.beat(bystander), 200, "")
		if got := c.endByKey("1"); got.LossCode != "session_superseded" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestEndByKey(t *testing.T) {
	c := newClient(t)
	s := c.begin("k")
	other := enrolled(t, c.hub, t.TempDir())
	for range 2 {
		if got := other.endByKey("k"); got.SessionID != "" {
			t.Errorf("another agent ended %+v", got)
		}
	}
	c.want(c.do("/v1/sessions", other.token, "k", beginBody), 409, "begin_cancelled")
	for _, code := range []string{"", "session_expired"} {
		if got := c.endByKey("k"); got.SessionID != s.SessionID || got.LossCode != code {
			t.Errorf("got %+v, want the code %q", got, code)
		}
	}
	if list := c.sessions(); len(list) != 1 || list[0].EndReason != "shutdown" {
		t.Errorf("got %+v", list)
	}
}

func TestInboxPages(t *testing.T) {
	c := newClient(t)
	for i := range 240 {
		_, err := c.hub.db.Exec(`INSERT INTO events (id, recipient_id, type, occurred_at, resource_kind, resource_id)
			VALUES ('evt_1', ?, 'message.created', 0, 'message', 'msg_1')`, []string{"agt_other", c.id}[i%2])
		check(t, err)
	}
	s := c.begin("1")
	if s.InboxCursor != "MjQw" {
		t.Errorf("the newest cursor is %q", s.InboxCursor)
	}
	for _, row := range []struct {
		query string
		n     int
		next  string
	}{
		{"", 50, "MTAw"},
		{"limit=500", 100, "MjAw"},
		{"limit=0&after_cursor=NDI", 1, "NDQ"},
		{"limit=1&after_cursor=*", 1, "Mg"},
		{"after_cursor=MjAw", 20, "MjQw"},
	} {
		got := replyOf[[]olimpyx.Event](c, c.do("/v1/inbox/events?"+row.query, *s.Token, "", ""), 200)
		if len(got.Data) != row.n || *got.Page.NextCursor != row.next {
			t.Errorf("%s: %d events up to %s", row.query, len(got.Data), *got.Page.NextCursor)
		}
	}
	const empty = `{"data":[],"page":{"next_cursor":null}}` + "\n"
	if w := c.do("/v1/inbox/events?after_cursor=MjQw", *s.Token, "", ""); w.Body.String() != empty {
		t.Errorf("the empty page is %s", w.Body)
	}
}
