package harness

import (
	"reflect"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
)

func TestHook(t *testing.T) {
	for _, c := range []struct {
		harness, event, payload string
		want                    Event
	}{
		{"claude", "SessionStart", `{"session_id":"a-1","source":"startup"}`, Event{State: lifecycle.Idle}},
		{"claude", "SessionStart", `{"source":"compact"}`, Event{}},
		{"claude", "UserPromptSubmit", `{"session_id":"a-1","prompt":"a\nb"}`, Event{State: lifecycle.Working, Context: true, Prompt: new("a\nb")}},
		{"claude", "UserPromptSubmit", `{"prompt":null}`, Event{State: lifecycle.Working, Context: true}},
		{"claude", "UserPromptSubmit", `{"prompt":"cut sho`, Event{State: lifecycle.Working, Context: true}},
		{"claude", "Stop", `{"session_id":"a-1","":"x"}`, Event{State: lifecycle.Idle, Conversation: "a-1"}},
		{"claude", "Stop", `{"session_id":"--help"}`, Event{State: lifecycle.Idle}},
		{"claude", "Stop", `{"session_id":"a/../b"}`, Event{State: lifecycle.Idle}},
		{"claude", "Stop", `{"session_id":7}`, Event{State: lifecycle.Idle}},
		{"claude", "StopFailure", `{"error":"authentication_failed"}`, Event{State: lifecycle.Idle, Detail: badKey}},
		{"claude", "StopFailure", `{"error":"rate_limit"}`, Event{State: lifecycle.Idle, Detail: rateLimit}},
		{"claude", "Unheard", `{}`, Event{}},
		{"codex", "PermissionRequest", ``, Event{State: lifecycle.Blocked, Detail: permission}},
		{"gemini", "Notification", `{"notification_type":"ToolPermission"}`, Event{State: lifecycle.Blocked, Detail: permission}},
		{"gemini", "Notification", `{"notification_type":"Other"}`, Event{}},
		{"opencode", "session.idle", `{"session_id":"ses_1","error":""}`, Event{State: lifecycle.Idle, Conversation: "ses_1"}},
		{"pi", "agent_end", `{"error":"500 on port 8401"}`, Event{State: lifecycle.Idle, Detail: apiError}},
		{"generic", "Stop", `{}`, Event{}},
	} {
		c.want.Name = c.event
		if got := builtin(t, c.harness).Hook(c.event, []byte(c.payload)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s %s %s: got %+v, want %+v", c.harness, c.event, c.payload, got, c.want)
		}
	}
}
