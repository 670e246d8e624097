package herdr

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/testing/testenv"
)

func TestSchemaCheck(t *testing.T) {
	if os.Getenv(schemaVariable) == "" {
		testenv.Missing(t, "herdr's schema in "+schemaVariable)
	}
	for _, c := range []struct {
		kind, line string
		valid      bool
	}{
		{"request", `{"id":"1","method":"ping","params":{}}`, true},
		{"request", `{"id":1,"method":"ping","params":{}}`, false},
		{"request", `{"id":"1","method":"pane.read","params":{"pane_id":"w1:p1"}}`, false},
		{"success_response", `{"id":"1","result":{"type":"ok"}}`, true},
		{"success_response", `{"id":"1","result":{"type":"pong"}}`, false},
		{"error_response", `{"id":"1","error":{"code":1,"message":""}}`, false},
		{"event", `{"event":"pane.exited","data":{"type":"pane_exited","pane_id":"w1:p1","workspace_id":"w1"}}`, false},
	} {
		if err := validate(c.kind, []byte(c.line)); (err == nil) != c.valid {
			t.Errorf("%s %s: got %.200v, want valid=%v", c.kind, c.line, err, c.valid)
		}
	}
}

func TestFraming(t *testing.T) {
	s := Start(t)
	const ping = `{"id":"1","method":"ping","params":{}}` + "\n"
	for name, c := range map[string]struct {
		sent    string
		replies int
	}{
		"a second request":    {ping + ping, 1},
		"a blank line":        {"\n" + ping, 0},
		"an oversized line":   {strings.Repeat(" ", maxRequest) + ping, 0},
		"a chatty subscriber": {`{"id":"1","method":"events.subscribe","params":{"subscriptions":[]}}` + "\n\n", 1},
	} {
		conn, err := unixsock.Dial(t.Context(), s.Socket)
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
		_, _ = io.WriteString(conn, c.sent)
		got, err := io.ReadAll(conn)
		if os.IsTimeout(err) || strings.Count(string(got), "\n") != c.replies {
			t.Errorf("%s: got %q, %v; want %d replies and a hang-up", name, got, err, c.replies)
		}
		_ = conn.Close()
	}
}
