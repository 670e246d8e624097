package hubserver

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
)

// A team is a hub with its local owner.
type team struct {
	user
	dir string
}

// A user is an owner, or an agent with a session.
type user struct {
	client
	bearer  string
	session olimpyx.Begun
	// cursor is how far news has read.
	cursor *string
}

func newTeam(t testing.TB) team {
	dir := t.TempDir()
	h := open(t, filepath.Join(dir, "hub.db"))
	tm := team{user{client: client{TB: t, hub: h}, cursor: new("")}, dir}
	tm.logIn()
	return tm
}

func (tm *team) logIn() {
	var err error
	tm.bearer, err = tm.hub.OwnerToken(tm.Context())
	check(tm, err)
}

func (tm team) agent(name string) user {
	tm.Helper()
	home := filepath.Join(tm.dir, name)
	check(tm, tm.hub.Enrol(tm.Context(), home, name, serverURL))
	return user{client: enrolled(tm.TB, tm.hub, home), cursor: new("")}.again()
}

// again is the same agent with a new session.
func (u user) again() user {
	u.session = u.begin(memory.NewID("key"))
	u.bearer = *u.session.Token
	return u
}

// send takes "METHOD PATH [BODY]", and pairs of headers. By default the key is new.
func (u user) send(request string, headers ...string) *httptest.ResponseRecorder {
	parts := append(strings.SplitN(request, " ", 3), "")
	r := httptest.NewRequestWithContext(u.Context(), parts[0], parts[1], strings.NewReader(parts[2]))
	r.Header.Set("Authorization", "Bearer "+u.bearer)
	r.Header.Set("Idempotency-Key", memory.NewID("key"))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	u.hub.ServeHTTP(w, r)
	return w
}

// get returns the data of a request that must succeed.
func get[T any](u user, format string, args ...any) T {
	u.Helper()
	w := u.send(fmt.Sprintf(format, args...))
	var r olimpyx.Reply[T]
	if err := json.Unmarshal(w.Body.Bytes(), &r); err != nil || w.Code/100 != 2 {
		u.Fatalf("%s: %d %s: %v", format, w.Code, w.Body, err)
	}
	return r.Data
}

func (u user) must(format string, args ...any) {
	u.Helper()
	get[json.RawMessage](u, format, args...)
}

// refused wants an answer such as "404 not_found", and returns its details.
func (u user) refused(want, format string, args ...any) string {
	u.Helper()
	w := u.send(fmt.Sprintf(format, args...))
	var f olimpyx.Failure
	check(u, json.Unmarshal(w.Body.Bytes(), &f))
	if got := fmt.Sprint(w.Code, " ", f.Error.Code); got != want {
		u.Errorf("%.200s: got %d %s, want %s", fmt.Sprintf(format, args...), w.Code, w.Body, want)
	}
	return string(f.Error.Details)
}

func (u user) post(room, fields string, args ...any) olimpyx.Message {
	u.Helper()
	return get[olimpyx.Message](u, "POST /v1/rooms/%s/messages {%s}", room, fmt.Sprintf(fields, args...))
}

func (u user) room(title string) string {
	u.Helper()
	return get[olimpyx.Room](u, `POST /v1/rooms {"title": %q}`, title).RoomID
}

// news wants these types of event since the last call, and returns the events.
func (u user) news(want ...string) []olimpyx.Event {
	u.Helper()
	events := get[[]olimpyx.Event](u, "GET /v1/inbox/events?after_cursor=%s", *u.cursor)
	var got []string
	for _, e := range events {
		got, *u.cursor = append(got, e.Type), e.Cursor
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		u.Fatalf("the inbox has %v, want %v", got, want)
	}
	return events
}

func same(t testing.TB, got, want any) {
	t.Helper()
	if toJSON(got) != toJSON(want) {
		t.Errorf("got %s, want %s", toJSON(got), toJSON(want))
	}
}
