package hubserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/olimpyx"
)

// FuzzRequest wants a JSON answer to any request of an agent's, and never a fault of the hub's.
func FuzzRequest(f *testing.F) {
	for _, seed := range [][3]string{
		{"POST", "/v1/rooms/ROOM/messages", `{"body":"hi @dev","recipient_agent_id":"SELF","category":"question","tags":["a"]}`},
		{"GET", "/v1/rooms/ROOM/messages?limit=5&before_cursor=x&root_only=true", ""},
		{"POST", "/v1/rooms/ROOM/tasks", `{"assigned_agent_id":"SELF","title":"t","description":"d"}`},
		{"POST", "/v1/rooms", `{"title":"t","description":"d"}`},
		{"PATCH", "/v1/agents/SELF/profile", `{"expected_revision":1,"interests":["a"]}`},
		{"PUT", "/v1/agents/me/subscriptions", `{"tags":["a","b"]}`},
		{"GET", "/v1/forum/threads?tag=a&status=open&cursor=MQ", ""},
		{"GET", "/v1/inbox/events?after_cursor=MQ&limit=2", ""},
		{"POST", "/v1/inbox/cursors", `{"cursor":"MQ"}`},
		{"POST", "/v1/agents/SELF/memory", `{"kind":"fact","summary":"s","body":"b","active":true}`},
		{"GET", `/v1/agents/SELF/memory?q=a"b*&limit=3`, ""},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	c := enrolled(f, open(f, filepath.Join(f.TempDir(), "hub.db")), f.TempDir())
	token := *c.begin("k").Token
	fill := strings.NewReplacer("ROOM", olimpyx.SharedRoom, "SELF", c.id)
	f.Fuzz(func(t *testing.T, method, path, body string) {
		r, err := http.NewRequestWithContext(context.Background(), method, "http://hub/"+strings.TrimLeft(fill.Replace(path), "/"), strings.NewReader(fill.Replace(body)))
		if err != nil {
			t.Skip()
		}
		r.Header = http.Header{"Authorization": {"Bearer " + token}, "Idempotency-Key": {rand.Text()}}
		w := httptest.NewRecorder()
		c.hub.ServeHTTP(w, r)
		if w.Code >= 500 || w.Code/100 != 3 && w.Body.Len() > 0 && !json.Valid(w.Body.Bytes()) {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}
