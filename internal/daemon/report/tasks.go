package report

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
)

type task struct{ evidence.Task }

var taskStatuses = map[string]struct {
	kind  kind
	words string
	over  bool
}{
	"proposed":    {ready, "Not taken up", false},
	"accepted":    {working, "Accepted", false},
	"in_progress": {working, "In progress", false},
	"completed":   {done, "Completed", true},
	"failed":      {failed, "Failed", true},
	"cancelled":   {stopped, "Cancelled", true},
}

// Kind is the style of the task's status.
func (t task) Kind() kind {
	if status, known := taskStatuses[t.Status]; known {
		return status.kind
	}
	return ready
}

// StatusWords is the task's status.
func (t task) StatusWords() string { return cmp.Or(taskStatuses[t.Status].words, t.Status) }

// Gist is the task's title.
func (t task) Gist() string { return cmp.Or(scrub.Line(t.Title, 200), "A task") }

// addTasks adds a run's tasks. A task that goes on across a restart is listed once.
func (s *story) addTasks(w *evidence.Work) {
	for _, t := range w.Tasks {
		s.Tasks = append(slices.DeleteFunc(s.Tasks, func(old task) bool { return old.ID == t.ID }), task{t})
	}
	s.Tasks = s.Tasks[max(0, len(s.Tasks)-maxTasks):]
}

// shareTaskNews completes a task that one agent last saw open, if an agent of the same signer saw it end.
func shareTaskNews(rows []row) {
	type identity struct {
		id  string
		key evidence.PublicKey
	}
	over := map[identity]task{}
	each := func(visit func(identity, *task)) {
		for _, r := range rows {
			for i := 0; r.Agent != nil && i < len(r.Agent.Tasks); i++ {
				visit(identity{r.Agent.Tasks[i].ID, r.Agent.key}, &r.Agent.Tasks[i])
			}
		}
	}
	each(func(id identity, t *task) {
		if taskStatuses[t.Status].over {
			over[id] = *t
		}
	})
	each(func(id identity, t *task) {
		if end, found := over[id]; found && !taskStatuses[t.Status].over {
			t.Status, t.Result = end.Status, end.Result
		}
	})
}

// TasksCompleted counts the tasks that the agent was given, and says that it completed.
func (s story) TasksCompleted() (n int) {
	for _, t := range s.Tasks {
		if !t.Given && t.Kind() == done {
			n++
		}
	}
	return n
}

// taskTrouble counts the agent's own tasks that failed, or that it left open when it ended.
func (s story) taskTrouble(ended bool) (concerns []string) {
	failures, open := 0, 0
	for _, t := range s.Tasks {
		switch {
		case t.Given:
		case t.Kind() == failed:
			failures++
		case ended && !taskStatuses[t.Status].over:
			open++
		}
	}
	if failures > 0 {
		concerns = append(concerns, "It failed "+evidence.Count(failures, "task")+".")
	}
	if open > 0 {
		concerns = append(concerns, "It left "+evidence.Count(open, "task")+" unfinished.")
	}
	return concerns
}
