package run

import (
	"time"

	"github.com/belay/belay/internal/lifecycle"
)

// Halted is what an agent was doing when a stop signal came, before it was interrupted.
type Halted struct {
	Signal lifecycle.Reason `json:"signal"`
	// At is when its door was shut.
	At     time.Time       `json:"at"`
	State  lifecycle.State `json:"state"`
	Detail string          `json:"detail,omitempty"`
	Since  time.Time       `json:"since"`
	// Screen is the end of its screen, or with none of its output.
	Screen []string `json:"screen,omitempty"`
	// Calls are its last calls to the hub, oldest first.
	Calls []string `json:"calls,omitempty"`
}

func (Halted) kind() string { return "halted" }

func (e Halted) apply(f *Facts, _ time.Time) error {
	f.Halted = &e
	return nil
}
