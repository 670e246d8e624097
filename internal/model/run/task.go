package run

import "time"

// TaskSeen is a new status of a hub's task that the agent gave or was given, as the hub told it to the keeper.
type TaskSeen struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	// Given means that the agent asked another for the task. Otherwise From names who asked the agent.
	Given bool   `json:"given,omitempty"`
	From  string `json:"from,omitempty"`
}

func (TaskSeen) kind() string { return "task" }

func (TaskSeen) apply(*Facts, time.Time) error { return nil }

// TaskText is a task's text, redacted and bounded. Like a TurnText it has a record to itself, which an export can
// withhold. What an earlier record has told is left out.
type TaskText struct {
	ID          string `json:"id"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Result      string `json:"result,omitempty"`
	Salt        string `json:"salt"`
}

func (TaskText) kind() string { return "task_text" }

func (TaskText) apply(*Facts, time.Time) error { return nil }
