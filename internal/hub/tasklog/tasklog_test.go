package tasklog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
)

func TestOnlyNewsOfTheAgentsOwnTasksIsRecorded(t *testing.T) {
	var got []string
	log := &Log{AgentID: "me", Redact: strings.NewReplacer("hunter2", "***").Replace, Record: func(e run.Event) {
		switch e := e.(type) {
		case run.TaskSeen:
			got = append(got, fmt.Sprint(e))
		case run.TaskText:
			got = append(got, fmt.Sprintf("%s|%.12s|%d", e.Title, e.Result, len(e.Result)))
		}
	}}
	task := func(id, creator, assignee, status, at, result string) string {
		return fmt.Sprintf(`{"task_id":%q,"creator":{"actor_id":%q},"assigned_agent_id":%q,"status":%q,`+
			`"updated_at":%q,"title":"T","result":%q}`, id, creator, assignee, status, at, result)
	}
	for _, reply := range []string{
		task("a", "pm", "me", "proposed", "1", ""),
		task("a", "pm", "me", "proposed", "1", ""),
		task("other", "pm", "qa", "proposed", "1", ""),
		task("b", "me", "qa", "proposed", "1", ""),
		task("a", "pm", "me", "completed", "3", "hunter2 "+strings.Repeat("é", maxText)),
		task("a", "pm", "me", "in_progress", "2", ""),
		"[" + task("old", "pm", "me", "failed", "0", "") + "," + task("b", "me", "qa", "failed", "4", "no") + "]",
		`"text"`, "null",
	} {
		log.Reply("/v1/tasks/x", []byte(`{"data":`+reply+"}"))
	}
	want := []string{
		"{a proposed false pm}", "T||0", "{b proposed true }", "T||0",
		"{a completed false pm}", fmt.Sprint("|*** éééééééé|", maxText+len("…")), "{b failed true }", "|no|2",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
