package run

import (
	"fmt"
	"time"
)

// QAVerdict says that the agent accepted or rejected another agent's change, from Base to Commit.
type QAVerdict struct {
	Author   string `json:"author"`
	Base     string `json:"base"`
	Commit   string `json:"commit"`
	Accepted bool   `json:"accepted"`
	// Reason is the agent's own text. A private run does not record it.
	Reason string `json:"reason,omitempty"`
}

// Word is "accepted" or "rejected".
func (e QAVerdict) Word() string {
	if e.Accepted {
		return "accepted"
	}
	return "rejected"
}

func (e QAVerdict) String() string {
	return fmt.Sprintf("%s the work of %s at %.12s", e.Word(), e.Author, e.Commit)
}

func (QAVerdict) kind() string { return "qa_verdict" }

func (QAVerdict) apply(*Facts, time.Time) error { return nil }
