package supervisor

import (
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/daemon/export"
	"github.com/belay/belay/internal/daemon/retention"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// What to start.
type (
	// Spec is an agent to start. Only Name and Command are required.
	Spec = resolve.Spec
	// Seat is an agent's role in its team.
	Seat = spec.Seat
	// Origin says which team file, recipe or manager a Spec comes from.
	Origin = spec.Origin
	// DeclaredAction is an entry of a Spec's Actions: a prompt, keys or a signal that Control can give by name.
	DeclaredAction = spec.Action
	// Acceptance is the operator's consent to a policy that grants more access.
	Acceptance = spec.Acceptance
	// Foreground says how Run joins an agent to its caller.
	Foreground = service.Foreground
	// Restarting says how to restart an agent.
	Restarting = api.Restarting
	// Check is the result of one pre-launch check.
	Check = run.Check
	// CheckResult says whether a Check passed.
	CheckResult = run.CheckResult
	// Plan is the Step for one agent of a team.
	Plan = api.Plan
	// Step is what it takes to make an agent match its Spec.
	Step = api.Step
)

// What agents are doing.
type (
	// Target names an agent, and optionally the generation that is meant.
	Target = api.Target
	// Status describes one run of an agent.
	Status = run.Status
	// Overview lists the current run of each agent.
	Overview = api.Overview
	// State is what a run is doing.
	State = lifecycle.State
	// EndReason says why a run ended.
	EndReason = lifecycle.Reason
	// RunOutcome says how the work of a run went.
	RunOutcome = run.Outcome
	// Explanation is the evidence for a State.
	Explanation = api.Explanation
	// Condition is what to wait for.
	Condition = api.WaitParams
	// Usage is the CPU time, memory and process count of one live run.
	Usage = api.Use
	// Watch says what a monitor wants to be woken for.
	Watch = api.Watch
	// WakeState says whether someone should look at an agent, in the format of the Sentinel Coordination Protocol.
	WakeState = api.WakeState
)

// Input, and locks.
type (
	// Prompt is a text to deliver.
	Prompt = api.SendParams
	// Result says what happened to a Prompt.
	Result = run.Result
	// Verdict says whether a Prompt went in, and how that is known.
	Verdict = run.Verdict
	// Action asks for one of an agent's declared actions.
	Action = api.ControlParams
	// Controlled says what happened to an Action.
	Controlled = run.Controlled
	// LockRequest asks to acquire, renew, release or list leases.
	LockRequest = api.LeaseRequest
	// LockOp is the operation of a LockRequest.
	LockOp = api.LeaseOp
	// LockAnswer holds those leases, or the lease that is in the way.
	LockAnswer = api.LeaseAnswer
)

// What runs have recorded.
type (
	// Event is a record of a run's trace, with its agent, its generation and a line of text.
	Event = api.Event
	// EventQuery selects events. The zero value selects all events so far.
	EventQuery = api.EventQuery
	// Evidence is one run's status, receipts, timeline and problems.
	Evidence = evidence.Evidence
	// RunQuery selects runs. The zero value selects every generation of every agent.
	RunQuery = api.RunQuery
	// Inspection is the saved launch settings and the latest records of one run.
	Inspection = service.Inspection
	// Excerpt holds the latest records of a run, and says what it leaves out.
	Excerpt = api.Excerpt
	// Refusal is a connection that the policy did not allow.
	Refusal = run.Refused
	// Outcome is the caller's verdict on an agent, for the JUnit file of an Export.
	Outcome = export.Outcome
	// Retention limits the size and age of each agent's traces and recordings.
	Retention = retention.Limits
	// Pruned says what was removed from one agent's traces and recordings.
	Pruned = retention.Removed
)
