package run

import (
	"time"

	"github.com/belay/belay/adapters"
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
	// EndsWhenDone marks a run that ends by itself once its work is done, as those of the queue do.
	EndsWhenDone bool `json:"ends_when_done,omitempty"`
	// Private means that exports and reports leave out its prompts, answers and screens.
	Private bool `json:"private,omitempty"`

	State lifecycle.State `json:"state"`
	// Detail refines State: the kind of dialog, or of error.
	Detail string `json:"detail,omitempty"`
	// Inferred means that the agent counts as idle only because it is silent.
	Inferred bool      `json:"inferred,omitempty"`
	Since    time.Time `json:"since"`

	// WaitsFor is a clause on what keeps a queued agent from starting.
	WaitsFor string `json:"waits_for,omitempty"`

	// Turn is the latest turn, if there has been one.
	Turn *Turn `json:"turn,omitempty"`
	// TurnsFinished is the number of the latest turn whose result is complete, with no further attempt to come.
	// It leaves out a turn that ended with its run.
	TurnsFinished int `json:"turns_finished,omitempty"`
	// Check is the operator's check of the latest turn, without its output. It is nil if the run has none.
	Check *TurnCheck `json:"check,omitempty"`
	// UnreadTurn is the latest finished turn of a background agent, until the operator has looked at it.
	UnreadTurn int `json:"unread_turn,omitempty"`
	// Outcome is what Judge says, for readers of JSON.
	Outcome Outcome `json:"outcome,omitempty"`

	EndReason lifecycle.Reason `json:"end_reason"`
	// LastState and LastDetail are what the agent was doing when the run began to end.
	LastState  lifecycle.State `json:"last_state,omitempty"`
	LastDetail string          `json:"last_detail,omitempty"`
	// TeamDone means that it was stopped because its team had reached its goal.
	TeamDone bool `json:"team_done,omitempty"`
	// ExitCode is the agent's exit code, or 128+N for signal N. It is nil if none was seen.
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
	// Branch is the one that was checked out at the start, or at the end of the last turn. An agent may have named it.
	Branch string `json:"branch,omitempty"`
	// Changed counts what the run had changed by the end of its last turn, or by its own end.
	Changed *ChangeCount `json:"changed,omitempty"`
	// Work is what has come back from the agent's clone, if it has one.
	Work *Work `json:"work,omitempty"`
	// Landed is set while a branch of the operator has all of the agent's work.
	Landed *Landed `json:"landed,omitempty"`
	// Ports are published now.
	Ports []Port `json:"ports,omitempty"`
	// Tokens are counted since an operator last started the agent.
	Tokens Usage  `json:"tokens"`
	Budget Budget `json:"budget,omitzero"`
	// Usage is the tokens by model over the same time, and CostUSD their cost. Each is nil if it is not known.
	Usage   []ModelUsage `json:"usage"`
	CostUSD *float64     `json:"cost_usd"`
	// CostReported means that they include the agent's own figures, which Tokens and the budget leave out.
	CostReported bool `json:"cost_reported_by_agent,omitempty"`
	// Policy is set once the policy's files have been edited.
	Policy *Edits `json:"policy,omitempty"`
	// Allowed are the hosts that the operator has allowed beside the policy.
	Allowed []policies.Rule `json:"allowed,omitempty"`
	// Asking are the refused connections that wait for the operator's answer, oldest first.
	Asking []Asked `json:"asking,omitempty"`

	// Pod and Node are where a run in a cluster is. PodTrouble says what is wrong with the pod, if anything.
	Pod        string `json:"pod,omitempty"`
	Node       string `json:"node,omitempty"`
	PodTrouble string `json:"pod_trouble,omitempty"`
	// Missing, if set, says what a pod that was lost has taken with it.
	Missing string `json:"missing,omitempty"`

	// The PIDs are as the host sees them. They are zero once the run has ended.
	PID       int `json:"pid"`
	KeeperPID int `json:"keeper_pid"`
	InitPID   int `json:"init_pid"`
	// ServerPID is the substrate's server.
	ServerPID int `json:"server_pid,omitempty"`

	SessionID    string       `json:"session_id"`
	SessionState SessionState `json:"session_state,omitempty"`
	// StopSignal is a stop code that the hub returned when the session was closed.
	StopSignal lifecycle.Reason `json:"stop_signal,omitempty"`
	// Halted is what the agent was doing when a stop signal came.
	Halted *Halted `json:"halted,omitempty"`
	// Prompt is the result of sending the first prompt, once there is one.
	Prompt *Result `json:"prompt,omitempty"`
	Uptake Uptake  `json:"uptake,omitempty"`
	// Checks are the pre-launch checks that warned, or were waived.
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

// Budget holds the limits of the current policy. Zero means no limit.
type Budget struct {
	Tokens          int64   `json:"tokens,omitempty"`
	USD             float64 `json:"usd,omitempty"`
	SessionMinutes  float64 `json:"session_minutes,omitempty"`
	MessagesPerHour int     `json:"messages_per_hour,omitempty"`
}
