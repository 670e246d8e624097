package run

import (
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/policies"
)

// Status is a run as `belay status --json` shows it.
type Status struct {
	Name       string `json:"name"`
	Generation int    `json:"generation"`
	// RunID is unique for all time.
	RunID string `json:"run_id"`
	Role  string `json:"role"`
	// Manager is the agent that started it, if one did.
	Manager string `json:"manager,omitempty"`
	// Team is the path of the team file that it is from.
	Team string `json:"team,omitempty"`
	// Foreground marks the run of a `belay run`.
	Foreground bool `json:"foreground,omitempty"`

	State lifecycle.State `json:"state"`
	// Detail refines State: the kind of dialog, or of error.
	Detail string `json:"detail,omitempty"`
	// Inferred marks an idle that rests on silence alone.
	Inferred bool      `json:"inferred,omitempty"`
	Since    time.Time `json:"since"`

	// Turn is the latest, if there has been one.
	Turn *Turn `json:"turn,omitempty"`
	// Outcome is what Judge says, for readers of JSON.
	Outcome Outcome `json:"outcome,omitempty"`

	EndReason lifecycle.Reason `json:"end_reason"`
	// LastState and LastDetail are what it was doing when its end began.
	LastState  lifecycle.State `json:"last_state,omitempty"`
	LastDetail string          `json:"last_detail,omitempty"`
	// TeamDone means that it was stopped because its team had reached its goal.
	TeamDone bool `json:"team_done,omitempty"`
	// ExitCode is the agent's own, or 128+N for signal N; nil if none was seen.
	ExitCode *int `json:"exit_code"`
	// Error and Hint say why belay ended or could not start the run.
	Error     string   `json:"error,omitempty"`
	Hint      string   `json:"hint,omitempty"`
	LastLines []string `json:"last_lines,omitempty"`
	// GitChanged are the git hooks and config files that changed during the run.
	GitChanged []string `json:"git_changed,omitempty"`
	// ToolFiles are the changes during the run to all that the operator's tools execute or obey.
	ToolFiles ToolFilesReport `json:"tool_files,omitzero"`
	// TreeGone means that all the agent's processes were seen to end.
	TreeGone bool `json:"tree_gone,omitempty"`
	// RestartAt is when the next generation starts, if one is due.
	RestartAt time.Time `json:"restart_at,omitzero"`
	// CrashLoop means that the restart policy has given up.
	CrashLoop bool `json:"crash_loop,omitempty"`

	Substrate    string                `json:"substrate"`
	Tier         int                   `json:"tier"`
	Capabilities adapters.Capabilities `json:"capabilities"`
	// Governed is false at tier 0, where no delivery can be proved.
	Governed bool           `json:"governed"`
	Pane     string         `json:"pane"`
	Harness  string         `json:"harness"`
	Dir      string         `json:"dir"`
	Sandbox  *SandboxReport `json:"sandbox,omitempty"`
	Limits   LimitsReport   `json:"limits,omitzero"`
	// Tokens are counted since an operator last started the agent.
	Tokens Usage  `json:"tokens"`
	Budget Budget `json:"budget,omitzero"`
	// Policy is set once the policy's files have been edited.
	Policy *Edits `json:"policy,omitempty"`

	// The pids are the host's, and zero once the run has ended.
	PID       int `json:"pid"`
	KeeperPID int `json:"keeper_pid"`
	InitPID   int `json:"init_pid"`
	// ServerPID is the substrate's server.
	ServerPID int `json:"server_pid,omitempty"`

	SessionID    string       `json:"session_id"`
	SessionState SessionState `json:"session_state,omitempty"`
	// StopSignal is a stop code that the hub gave in answer to an end.
	StopSignal lifecycle.Reason `json:"stop_signal,omitempty"`
	// Halted is what the agent was doing when a stop signal came.
	Halted *Halted `json:"halted,omitempty"`
	// Prompt is the verdict on the recipe's prompt, once there is one.
	Prompt *Result `json:"prompt,omitempty"`
	Uptake Uptake  `json:"uptake,omitempty"`
	// Checks are those of the readiness gate that warned, or were waived.
	Checks []Check `json:"checks,omitempty"`

	StartedAt time.Time `json:"started_at"`
}

// Finished reports whether the agent has exited by itself, with code 0. Judge says whether it did well.
func (s Status) Finished() bool {
	return s.EndReason == lifecycle.Exited && s.ExitCode != nil && *s.ExitCode == 0
}

// StoppedBy returns the stop signal that the hub gave the run, if it gave one.
func (s Status) StoppedBy() lifecycle.Reason {
	switch {
	case s.EndReason.StopSignal():
		return s.EndReason
	case s.Halted != nil && s.Halted.Signal.StopSignal():
		return s.Halted.Signal
	}
	return s.StopSignal
}

// Budget is the limits of the policy in force. Zero is no limit.
type Budget struct {
	Tokens          int64   `json:"tokens,omitempty"`
	SessionMinutes  float64 `json:"session_minutes,omitempty"`
	MessagesPerHour int     `json:"messages_per_hour,omitempty"`
}

// Facts are all that a run's events add up to.
type Facts struct {
	Status
	// Events counts them, so that of two Facts the later can be told.
	Events  int     `json:"events"`
	Created Created `json:"created"`
	Opened  *Opened `json:"opened,omitempty"`

	Keeper proc.ID `json:"keeper"`
	Tree   Tree    `json:"tree"`
	// Launched means that the agent's program was started, and Booted that it came up.
	Launched     bool   `json:"launched"`
	Booted       bool   `json:"booted"`
	Conversation string `json:"conversation,omitempty"`

	Briefed *Briefed `json:"briefed,omitempty"`
	// Quoted is how many lines of the last prompt read as a wake marker.
	Quoted int `json:"quoted,omitempty"`
	// Standing identifies the wake marker that was on the screen before that prompt.
	Standing string `json:"standing,omitempty"`
	// InForce is the policy, if it is no longer the recipe's.
	InForce *policies.Policy `json:"in_force,omitempty"`

	Stopping *Stopping `json:"stopping,omitempty"`
	Ended    *Ended    `json:"ended,omitempty"`
	Held     bool      `json:"held,omitempty"`
}

// Next applies a restart policy to a run that has ended.
func (f Facts) Next(policy lifecycle.Restart) lifecycle.Decision {
	if f.Ended == nil || f.Held {
		return lifecycle.Decision{}
	}
	// An operator who sees a launch fail is not followed by a loop.
	return NextRun(f.Status, policy, f.Created.Streak, f.Ended.Transient && !f.Created.Operator)
}

// NextRun is the rule for restarts, in the background and the foreground alike. No run follows one
// whose processes were not seen to end. streak is how many restarts in a row led to this run, and
// transient marks a failed launch that may work later.
func NextRun(ended Status, policy lifecycle.Restart, streak int, transient bool) lifecycle.Decision {
	if ended.StopSignal != "" || !ended.TreeGone {
		return lifecycle.Decision{}
	}
	e := lifecycle.Ending{Reason: ended.EndReason, Lasted: ended.Since.Sub(ended.StartedAt), Streak: streak, Transient: transient}
	if ended.ExitCode != nil {
		e.ExitCode = *ended.ExitCode
	}
	return policy.Decide(e)
}
