package supervisor

import (
	"github.com/belay/belay/internal/agent/attention"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

type (
	// Spec is an agent to start. Only Name and Command are required.
	Spec = resolve.Spec
	// Acceptance is an operator's consent to a wider policy.
	Acceptance = spec.Acceptance
	// Refusal is a connection that the policy did not allow.
	Refusal = run.Refused
	// Watch is what a monitor wants to be woken for.
	Watch = attention.Watch
	// WakeState is that of the Sentinel Coordination Protocol.
	WakeState = attention.State
	// Action asks for one of an agent's declared actions.
	Action = api.ControlParams
	// Controlled is what became of an Action.
	Controlled = run.Controlled
	// Check is one line of the readiness gate.
	Check = run.Check
	// Target names an agent, and optionally the generation that is meant.
	Target = api.Target
	// Status is one run of an agent.
	Status = run.Status
	// Overview is the supervisor and its agents' current runs.
	Overview = api.Overview
	// Explanation is the evidence for a state.
	Explanation = api.Explanation
	// State is starting, idle, working, blocked, unknown, stalled, stopping or ended.
	State = lifecycle.State
	// Condition is what to wait for.
	Condition = api.WaitParams
	// Prompt is a text to deliver.
	Prompt = api.SendParams
	// Result is what became of a Prompt.
	Result = run.Result
)
