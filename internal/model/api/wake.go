package api

import (
	"time"
)

// Watch says what a monitor wants to be woken for. Its field names are sent between hosts.
type Watch struct {
	// Scope lists the paths that the agent may change. It counts only if Scoped is set, so an empty list can
	// mean that the agent may change nothing.
	Scope  []string
	Scoped bool
	// Audit is how often someone must look whatever happens, counted from the run's start.
	Audit time.Duration
}

// WakeState says whether someone should look at an agent, in the format of the Sentinel Coordination Protocol.
type WakeState struct {
	SchemaVersion string    `json:"schema_version"`
	Time          time.Time `json:"ts"`
	Surface       string    `json:"surface"`
	PaneID        string    `json:"pane_id"`
	Substrate     string    `json:"substrate"`
	State         string    `json:"state"`
	// Wake is 1 if someone should look.
	Wake          int       `json:"wake"`
	Reasons       []string  `json:"reason_codes"`
	Dirty         []string  `json:"dirty_paths"`
	OutOfScope    []string  `json:"dirty_out_of_scope"`
	ScreenHash    string    `json:"screen_hash"`
	ScreenChanged bool      `json:"screen_changed"`
	Budget        string    `json:"prompt_budget_class"`
	NextAudit     time.Time `json:"next_mandatory_audit_due"`
	Head          string    `json:"head,omitempty"`
	Branch        string    `json:"branch,omitempty"`
	LastMarker    string    `json:"last_marker,omitempty"`
}

// Unwatched returns the state to leave behind when the monitor stops watching. It asks someone to look.
func (s WakeState) Unwatched(now time.Time, why error) WakeState {
	s.Time = now.UTC()
	s.State = "UNKNOWN_NEEDS_READ"
	s.Wake = 1
	s.Budget = "diagnostic"
	s.Reasons = []string{"WATCH_ENDED " + why.Error()}
	return s
}
