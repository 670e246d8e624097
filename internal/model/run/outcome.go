package run

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/model/lifecycle"
)

// Outcome is how a run, or a turn, went. Only Done is a success.
type Outcome string

// The outcomes.
const (
	Done   Outcome = "done"
	Failed Outcome = "failed"
	// Blocked means that the agent got no further than a dialog.
	Blocked Outcome = "blocked"
	// Interrupted means that someone stopped the work before it was finished.
	Interrupted Outcome = "interrupted"
)

// The exit codes of `belay run` that do not come from the agent.
const (
	ExitFailure    = 1
	ExitBlocked    = 121
	ExitBudget     = 122
	ExitStopSignal = 123
	ExitTimeout    = 124
	ExitRefused    = 125
)

// The details of a state that name an error of the model's API.
const (
	BadKey    = "bad_key"
	RateLimit = "rate_limit"
	APIError  = "api_error"
)

// IsAPIError reports whether a detail is BadKey, RateLimit or APIError.
func IsAPIError(detail string) bool { return apiTrouble(detail) != "" }

// TeamDone is the reason to give for stopping the agents that a team's goal did not wait for.
const TeamDone = "its team was done"

// Cause is the fact that decided a run's outcome.
type Cause int

// The causes.
const (
	// ByEnd is the end reason, with the error or the exit code.
	ByEnd Cause = iota
	ByDialog
	// ByPrompt means that the first prompt was not delivered.
	ByPrompt
	ByTurn
	// ByCheck means that all went well, but the operator's check did not pass.
	ByCheck
	// ByWork means that all went well, but the work has not come back from the agent's clone.
	ByWork
)

// A Judgement says how a run went.
type Judgement struct {
	// Outcome is empty for a live run that is working, or has been given no work.
	Outcome Outcome
	Cause   Cause
	// Why is a clause written by belay, with no text from the agent. It is empty for Done, and where the end
	// reason says enough.
	Why string
	// ExitCode is what `belay run` exits with. It is 0 only for Done, or no outcome.
	ExitCode int
}

// Bad reports whether the run has an outcome other than success.
func (j Judgement) Bad() bool { return j.Outcome != "" && j.Outcome != Done }

// Judge decides how a run went, or how a live run is going. Every exit code, receipt, report and notification
// uses it.
func (s Status) Judge() Judgement {
	j := s.JudgeWork()
	if j.Outcome == Done && s.Check != nil {
		j = s.judgeCheck()
	}
	if j.Outcome == Done && s.Work != nil && s.Work.Error != "" {
		return Judgement{Failed, ByWork, "its work did not come back", ExitFailure}
	}
	return j
}

// JudgeWork is Judge without regard to the operator's check, or to whether the work has come back.
func (s Status) JudgeWork() Judgement {
	if s.State != lifecycle.Ended {
		return s.judgeLive()
	}
	switch reason := s.EndReason; {
	case reason.StopSignal():
		return Judgement{Outcome: Interrupted, ExitCode: ExitStopSignal}
	case reason == lifecycle.BudgetExhausted:
		return Judgement{Outcome: Failed, ExitCode: ExitBudget}
	case reason == lifecycle.Timeout || reason == lifecycle.StalledOut:
		return Judgement{Outcome: Failed, Why: apiTrouble(s.LastDetail), ExitCode: ExitTimeout}
	case reason == lifecycle.Stopped:
		return s.judgeStop()
	case s.EndsWhenDone && s.cutOff():
		return s.judgeCutOff()
	case s.ExitCode == nil:
		return Judgement{Outcome: Failed, ExitCode: ExitRefused}
	case reason != lifecycle.Exited || *s.ExitCode != 0 || s.Error != "":
		return Judgement{Outcome: Failed, Why: apiTrouble(s.LastDetail), ExitCode: s.failingCode()}
	case s.undelivered():
		return notDelivered(s.Prompt.Verdict)
	case s.Turn.UnderWay() && s.Turn.Acknowledged:
		return Judgement{Interrupted, ByTurn, "it exited in the middle of a turn", ExitFailure}
	}
	return s.judgeLastTurn()
}

func (s Status) judgeLive() Judgement {
	switch {
	case s.State == lifecycle.Blocked:
		return atDialog(s.Detail)
	case s.State == lifecycle.Idle && s.Detail != "":
		return failedTurn(s.Detail)
	case s.State == lifecycle.Working && s.Detail == BadKey: // the harness retries, but the key stays the same
		return failedTurn(s.Detail)
	case s.Turn == nil && s.undelivered():
		return notDelivered(s.Prompt.Verdict)
	case s.Turn == nil || s.State != lifecycle.Idle:
		return Judgement{}
	}
	return s.judgeLastTurn()
}

// judgeStop is for a run that an operator, or a command that waited for it, has stopped.
func (s Status) judgeStop() Judgement {
	// A stop carries an error only if something went wrong, or if the agent's manager has ended.
	aborted := s.Error != "" && s.Manager == ""
	// With no prompt, the work of a foreground run is its whole command.
	endedWell := s.LastState == lifecycle.Idle && s.ExitCode != nil && *s.ExitCode == 0
	unfinished := s.Prompt == nil && (s.Foreground && !endedWell || s.EndsWhenDone)
	switch {
	case s.LastState == lifecycle.Blocked:
		return atDialog(s.LastDetail)
	case s.LastDetail == BadKey || s.LastState == lifecycle.Idle && s.LastDetail != "":
		return failedTurn(s.LastDetail)
	case s.undelivered() && !aborted:
		return notDelivered(s.Prompt.Verdict)
	case s.Turn.UnderWay() || s.undelivered():
		return Judgement{Interrupted, ByTurn, "it was cut off before its turn had ended", s.failingCode()}
	}
	last := s.judgeLastTurn()
	if !last.Bad() && (aborted || unfinished) {
		return Judgement{Outcome: Interrupted, ExitCode: s.failingCode()}
	}
	return last
}

// cutOff reports whether a run was killed from outside, as by a reboot, and did not crash.
func (s Status) cutOff() bool {
	const hangUp, kill, terminate = 128 + 1, 128 + 9, 128 + 15
	byOthers := s.ExitCode == nil || slices.Contains([]int{hangUp, kill, terminate}, *s.ExitCode)
	return s.EndReason == lifecycle.Killed && byOthers
}

// judgeCutOff is for a run that was killed. If it was only about to end, its work counts.
func (s Status) judgeCutOff() Judgement {
	if s.Turn.Latest() > 0 && !s.Turn.Briefing && s.TurnsFinished >= s.Turn.Latest() {
		return s.judgeLastTurn()
	}
	return Judgement{Interrupted, ByTurn, "it was cut off before its work was done", s.failingCode()}
}

// judgeLastTurn is Done unless the latest turn is known to have gone wrong.
func (s Status) judgeLastTurn() Judgement {
	switch {
	case s.Turn != nil && s.Turn.Outcome == Failed:
		return failedTurn(s.Turn.Detail)
	case s.Turn != nil && s.Turn.Outcome == Interrupted:
		return Judgement{Interrupted, ByTurn, "its last turn was interrupted", ExitFailure}
	}
	return Judgement{Outcome: Done}
}

// LeftOver reports whether a run was cut off only because its team had reached its goal without it.
func (s Status) LeftOver() bool { return s.TeamDone && s.Judge().Outcome == Interrupted }

func (s Status) undelivered() bool { return s.Prompt != nil && !s.Prompt.Verdict.OK() }

// failingCode is the agent's own exit code, unless that would read as a success.
func (s Status) failingCode() int {
	if s.ExitCode == nil {
		return ExitRefused
	}
	return cmp.Or(*s.ExitCode, ExitFailure)
}

func notDelivered(v Verdict) Judgement {
	why := "its first prompt did not go in"
	if v == NotSubmitted {
		why = "its first prompt was typed, but not seen to go in"
	}
	return Judgement{Failed, ByPrompt, why, ExitRefused}
}

func atDialog(kind string) Judgement {
	return Judgement{Blocked, ByDialog, "it was stuck at a dialog (" + kind + ")", ExitBlocked}
}

func failedTurn(detail string) Judgement {
	why := "the turn failed (" + detail + ")"
	if detail == BadKey {
		why += ": the model API refused the key"
	}
	return Judgement{Failed, ByTurn, why, ExitFailure}
}

// apiTrouble names the error of the model's API that a run had met when something else ended it.
func apiTrouble(detail string) string {
	switch detail {
	case BadKey:
		return "the model API refused the key (bad_key)"
	case RateLimit:
		return "the model API was limiting its calls (rate_limit)"
	case APIError:
		return "the model API was failing (api_error)"
	}
	return ""
}
