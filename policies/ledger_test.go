package policies

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) int64 { return noon.Add(-d).UnixMilli() }

func ledgerAt(t *testing.T, now time.Time, format string, args ...any) Ledger {
	t.Helper()
	l, err := ParseLedger(fmt.Appendf(nil, format, args...), now)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestSendsSlideOutOfTheHour(t *testing.T) {
	l := ledgerAt(t, noon, `{"sends":[%d,%d],"session_id":null,"last_seen_at":null}`, ago(10*time.Minute), ago(time.Hour))
	for i, want := range []bool{true, false} {
		if counted, err := l.Send("a", 2, noon); counted != want || err != nil {
			t.Errorf("send %d of one id: %t, %v", i, counted, err)
		}
	}
	if _, err := l.Send("b", 2, noon); err == nil || !strings.Contains(err.Error(), "12:50:00") {
		t.Errorf("over the limit: %v", err)
	}
	if _, err := l.Send("b", 1, noon); err == nil || !strings.Contains(err.Error(), "13:00:00") {
		t.Errorf("over a limit that was lowered: %v", err)
	}
	l.Unsend("a")
	if counted, err := l.Send("b", 2, noon); !counted || err != nil {
		t.Errorf("after a refund: %t, %v", counted, err)
	}
}

func TestTimeAddsUpAndAgesOut(t *testing.T) {
	l := ledgerAt(t, noon, `{"session_id":"crashed","session_started_at":%d,"last_seen_at":%d,"session_history":[
		{"session_id":"long","started_at":%d,"ended_at":%d},{"session_id":"old","started_at":0,"ended_at":%d}]}`,
		ago(time.Hour), ago(50*time.Minute), ago(25*time.Hour), ago(23*time.Hour), ago(24*time.Hour))
	for _, id := range []string{"a", "b", "a"} {
		l.Run(id, noon.Add(-time.Minute), noon.Add(time.Minute))
	}
	if got := l.Spent(noon); got != 2*time.Hour+12*time.Minute {
		t.Errorf("spent %s", got)
	}
	saved, _ := json.Marshal(l)
	next := noon.Add(23*time.Hour + 30*time.Minute)
	if got := ledgerAt(t, next, "%s", saved).Spent(next); got != 4*time.Minute {
		t.Errorf("spent %s a day later", got)
	}
}

func TestCheckHelp(t *testing.T) {
	for _, c := range []struct {
		post    Post
		allowed string
	}{
		{Post{}, "on contacts off"},
		{Post{Forum: true}, "on contacts"},
		{Post{Forum: true, Recipient: "friend"}, "on contacts"},
		{Post{Recipient: "friend"}, "on contacts off"},
		{Post{Recipient: "friend", Reply: true}, "on contacts off"},
		{Post{Recipient: "stranger", Reply: true, OwnThread: true}, "on"},
		{Post{Reply: true}, "on"},
		{Post{Reply: true, ThreadAuthor: "stranger"}, "on"},
		{Post{Reply: true, ThreadAuthor: "friend"}, "on contacts off"},
		{Post{Reply: true, ThreadAuthor: "me", OwnThread: true}, "on contacts off"},
		{Post{Forum: true, Recipient: "stranger", OwnTaskRoom: true}, "on contacts off"},
	} {
		var allowed []string
		for _, help := range helpModes {
			if (Budget{Help: help, Contacts: []string{"friend"}}).CheckHelp(c.post) == nil {
				allowed = append(allowed, help)
			}
		}
		if got := strings.Join(allowed, " "); got != c.allowed {
			t.Errorf("%+v passes %q, want %q", c.post, got, c.allowed)
		}
	}
}
