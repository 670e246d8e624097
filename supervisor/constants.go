package supervisor

import (
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// The states of a run. It starts, moves freely among the five states after StateStarting, stops and ends.
const (
	StateStarting State = lifecycle.Starting
	StateIdle     State = lifecycle.Idle
	StateWorking  State = lifecycle.Working
	StateBlocked  State = lifecycle.Blocked
	StateUnknown  State = lifecycle.Unknown
	StateStalled  State = lifecycle.Stalled
	StateStopping State = lifecycle.Stopping
	StateEnded    State = lifecycle.Ended
)

// The reasons why a run ends. The last four come from the hub.
const (
	EndExited          EndReason = lifecycle.Exited
	EndKilled          EndReason = lifecycle.Killed
	EndStopped         EndReason = lifecycle.Stopped
	EndTimeout         EndReason = lifecycle.Timeout
	EndStalled         EndReason = lifecycle.StalledOut
	EndLaunchFailed    EndReason = lifecycle.LaunchFailed
	EndBudgetExhausted EndReason = lifecycle.BudgetExhausted
	EndStopRequested   EndReason = lifecycle.StopRequested
	EndAgentRevoked    EndReason = lifecycle.AgentRevoked
	EndRestricted      EndReason = lifecycle.Restricted
	EndSuperseded      EndReason = lifecycle.Superseded
)

// The outcomes of a run's work.
const (
	OutcomeDone   RunOutcome = run.Done
	OutcomeFailed RunOutcome = run.Failed
	// OutcomeBlocked means that the agent got no further than a dialog.
	OutcomeBlocked RunOutcome = run.Blocked
	// OutcomeInterrupted means that someone stopped the work before it was finished.
	OutcomeInterrupted RunOutcome = run.Interrupted
)

// The verdicts on a prompt. Verdict.OK is true for the first three.
const (
	// VerdictAcknowledged means that the agent CLI reported receiving this exact text.
	VerdictAcknowledged Verdict = run.Acknowledged
	// VerdictSubmitted means that the agent read every byte, and the screen shows that the text left the input box.
	VerdictSubmitted Verdict = run.Submitted
	// VerdictSent means that the text was written, on a substrate where nothing more can be proved.
	VerdictSent Verdict = run.Sent
	// VerdictNotSubmitted means that something was typed, and no proof came.
	VerdictNotSubmitted Verdict = run.NotSubmitted
	// VerdictRefused means that nothing was typed.
	VerdictRefused Verdict = run.NotTyped
	// VerdictQueued means that an item which has ended gets the prompt when the queue has a slot for it.
	VerdictQueued Verdict = run.Queued
)

// The results of a pre-launch check.
const (
	CheckPass   CheckResult = run.Pass
	CheckWarn   CheckResult = run.Warn
	CheckFail   CheckResult = run.Fail
	CheckWaived CheckResult = run.Waived
)

// The steps of a Plan.
const (
	// Keep leaves a running agent as it is.
	Keep Step = api.StepKeep
	// Start starts an agent that is new or has ended.
	Start Step = api.StepStart
	// Update changes the policy of a live run.
	Update Step = api.StepUpdate
	// Replace ends the live run and starts another.
	Replace Step = api.StepReplace
	// Leave does nothing, because the hub has stopped the agent.
	Leave Step = api.StepLeave
)

// The operations of a LockRequest.
const (
	LockAcquire LockOp = api.LeaseAcquire
	LockRenew   LockOp = api.LeaseRenew
	LockRelease LockOp = api.LeaseRelease
	LockList    LockOp = api.LeaseList
)
