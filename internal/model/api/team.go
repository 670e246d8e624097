package api

import (
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// A Step is what it takes to make an agent match its definition in a team file.
type Step string

// The steps.
const (
	// StepKeep leaves a running agent as it is.
	StepKeep Step = "keep"
	// StepStart starts an agent that is new or has ended.
	StepStart Step = "start"
	// StepUpdate changes the policy of a live run.
	StepUpdate Step = "update"
	// StepReplace ends the live run and starts another.
	StepReplace Step = "replace"
	// StepLeave does nothing, because the hub has stopped the agent.
	StepLeave Step = "leave"
)

// A Plan is the Step for one agent of a team.
type Plan struct {
	Step Step `json:"step"`
	// Why names what differs, or the state that calls for the step.
	Why []string `json:"why,omitempty"`
	// Generation is the agent's current generation, or 0 for a new agent.
	Generation int `json:"generation"`
	// Wider lists the access that the definition grants beyond the agent's last launch, as far as an agent
	// could have caused that. A new agent is compared with the most similar agent of its team.
	Wider []policies.Change `json:"wider,omitempty"`
	// Accept is the value that consents to Wider.
	Accept spec.Acceptance `json:"accept,omitempty"`
	// Grant is a digest of all the access that the definition grants.
	Grant string `json:"grant,omitempty"`
}
