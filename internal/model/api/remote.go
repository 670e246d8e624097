package api

import (
	"time"

	"github.com/belay/belay/internal/model/spec"
)

// The types in this file are sent between the clients of two hosts. They have no JSON tags, so their
// field names are the wire format and must not change.

// SpawnRequest asks for a background agent.
type SpawnRequest struct {
	// Request is a random ID that makes the call safe to repeat.
	Request string
	Spec    spec.Request
	// NoWait returns once the agent's program has started, not once it has booted.
	NoWait bool
}

// PlanRequest asks what it would take to make an agent match its Spec.
type PlanRequest struct {
	Spec spec.Request
	// Now is what Survey returned.
	Now Overview
}

// ApplyRequest asks for a Plan to be carried out.
type ApplyRequest struct {
	Spec spec.Request
	Plan Plan
	// Tied ends the agent, and its restarts, when the calling process ends.
	Tied bool
}

// Restarting says how to restart an agent.
type Restarting struct {
	// Grace is how long the current run gets to exit before it is killed.
	Grace time.Duration
	// NoWait returns once the agent's program has started, not once it has booted.
	NoWait bool
	// Accept consents to the extra access that the policy's files now grant.
	Accept spec.Acceptance
}

// RestartRequest asks a client to restart an agent.
type RestartRequest struct {
	// Request is a random ID that makes the call safe to repeat.
	Request string
	Target  Target
	How     Restarting
}

// WakeRequest asks whether someone should look at an agent.
type WakeRequest struct {
	Target Target
	Watch  Watch
	// Previous is the caller's last answer, or nil.
	Previous *WakeState
}

// InspectRequest asks for the saved settings and the latest records of a run.
type InspectRequest struct {
	Target
	// Limit is the most records in each Excerpt. Zero means no limit.
	Limit int
}

// WorktreeRemoval says what happened to an agent's worktree.
type WorktreeRemoval struct {
	// Path is empty if the agent has no worktree.
	Path string
	// Kept says why the worktree was not removed. It is empty if it was.
	Kept string
}

// EventStream opens a stream of events, which later calls name by its ID.
type EventStream struct {
	ID    string
	Query EventQuery
}
