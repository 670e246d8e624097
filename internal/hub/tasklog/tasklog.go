// Package tasklog records an agent's tasks in its trace, from the hub's replies to its keeper.
// So a report can show them without a hub, and under the run's signature.
package tasklog

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/model/run"
)

const (
	// maxText is how many bytes of a description or a result are kept.
	maxText = 16 << 10
	// maxKnown is how many tasks are remembered. Past that a task may be recorded twice, which does no harm.
	maxKnown = 1000
)

// A Log serves one run. It is safe for concurrent use.
type Log struct {
	// AgentID is the agent's identity on the hub.
	AgentID string
	Record  func(run.Event)
	Redact  func(string) string

	mu    sync.Mutex
	known map[string]state
}

type state struct{ status, updatedAt string }

// Reply takes the hub's reply to a request for a path.
func (l *Log) Reply(path string, data json.RawMessage) {
	if !strings.Contains(path, "/tasks") {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var one olimpyx.Reply[olimpyx.Task]
	if json.Unmarshal(data, &one) == nil {
		l.note(one.Data)
		return
	}
	var list olimpyx.Reply[[]olimpyx.Task]
	_ = json.Unmarshal(data, &list) // any other reply tells of no task
	for _, t := range list.Data {
		if _, known := l.known[t.TaskID]; known { // a room's list also has the tasks of earlier runs
			l.note(t)
		}
	}
}

func (l *Log) note(t olimpyx.Task) {
	own := t.Assignee == l.AgentID || t.Creator.ID == l.AgentID
	before, known := l.known[t.TaskID]
	now := state{t.Status, t.UpdatedAt}
	// A reply may be overtaken by a later one.
	if t.TaskID == "" || !own || known && (now == before || now.updatedAt < before.updatedAt) {
		return
	}
	if l.known == nil || len(l.known) >= maxKnown {
		l.known = map[string]state{}
	}
	l.known[t.TaskID] = now
	id := scrub.Line(t.TaskID, 100)
	seen := run.TaskSeen{ID: id, Status: scrub.Line(t.Status, 40), Given: t.Assignee != l.AgentID}
	if !seen.Given {
		seen.From = scrub.Line(cmp.Or(t.Creator.Name, t.Creator.ID), 100)
	}
	l.Record(seen)
	text := run.TaskText{ID: id}
	if !known {
		text.Title, text.Description = l.keep(t.Title), l.keep(t.Description)
	}
	if t.Result != nil {
		text.Result = l.keep(*t.Result)
	}
	if text != (run.TaskText{ID: id}) {
		text.Salt = rand.Text()
		l.Record(text)
	}
}

// keep redacts a text before it cuts it, so that no part of a secret is left.
func (l *Log) keep(text string) string {
	text = l.Redact(text)
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return text
}
