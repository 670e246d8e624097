package run

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/policies"
)

// An Event is the data of a trace record. The manual's page on formats lists the events.
type Event interface {
	kind() string
	// apply changes nothing if it fails.
	apply(f *Facts, at time.Time) error
}

// KindOf returns the name under which an event is stored.
func KindOf(e Event) string { return e.kind() }

// Decode returns a record's event, or nil for a kind that a later belay added.
func Decode(kind string, data []byte) (Event, error) {
	for _, e := range []Event{
		&Observed{}, &Refused{}, &Sending{}, &Delivered{}, &KeysSent{}, &Session{}, &Created{}, &Opened{},
		&KeeperStarted{}, &Sandboxed{}, &Launched{}, &Conversation{}, &Stopping{}, &Ended{}, &Held{},
		&PolicyChanged{}, &TokensUsed{}, &LimitsSet{}, &Baseline{}, &Halted{}, &Controlled{}, &Briefed{},
		&BriefingConfirmed{}, &CallCounts{}, &Pruned{}, &LeftOut{},
		&SSHAgentUsed{}, &GitConfigSaved{},
		&CredentialSent{}, &FilesChanged{}, &UsageReported{}, &WorkBrought{},
		&TurnStarted{}, &TurnPrompt{}, &TurnAnswer{}, &TurnEnded{}, &TurnClosed{},
		&TaskSeen{}, &TaskText{}, &QAVerdict{},
		&CheckSet{}, &CheckStarted{}, &CheckOutput{}, &Checked{},
		&Allowed{}, &Asked{}, &Answered{},
		&Undoing{}, &Undone{}, &Reached{},
		&PortOpened{}, &PortClosed{}, &ExecStarted{}, &ExecEnded{},
	} {
		if KindOf(e) == kind {
			return e, json.Unmarshal(data, e)
		}
	}
	return nil, nil
}

// Created is the first event.
type Created struct {
	Name       string `json:"name"`
	Generation int    `json:"generation"`
	// PaneID is the ID that the pane will be opened with.
	PaneID     string        `json:"pane_id"`
	Substrate  adapters.Info `json:"substrate"`
	Harness    string        `json:"harness"`
	Dir        string        `json:"dir"`
	Executable string        `json:"executable"`
	Role       string        `json:"role"`
	Host       string        `json:"host,omitempty"`
	// Program and Recipe are the SHA-256 of the agent's executable, and of recipe.json.
	Program string `json:"program_sha256,omitempty"`
	Recipe  string `json:"recipe_sha256,omitempty"`
	// Team is the team file's path.
	Team string `json:"team,omitempty"`
	// Manager is the agent that started it, if one did.
	Manager string `json:"manager,omitempty"`
	// Private means that exports leave out the run's prompts, answers and screens.
	Private bool `json:"private,omitempty"`
	// Checks are the pre-launch checks that did not simply pass.
	Checks []Check `json:"checks,omitempty"`
	// Request lets a client that repeats its request find this run.
	Request string `json:"request,omitempty"`
	// Operator means that a person asked for this run, not a restart policy.
	Operator bool `json:"operator"`
	Streak   int  `json:"streak,omitempty"`
	// Owner is a foreground `belay run`, which the run must not outlive.
	Owner proc.ID `json:"owner,omitzero"`
	// Declared means that `belay up` asked for the run. That does not override a stop from the hub.
	Declared bool `json:"declared,omitempty"`
	// Tether is a `belay up --wait` or a manager's keeper, which neither the run nor its restarts may outlive.
	Tether proc.ID `json:"tether,omitzero"`
	// Resume is the ID of the harness conversation to continue.
	Resume string `json:"resume,omitempty"`
	// FollowUp is the ID of the send that started this run. Its prompt takes the place of the recipe's.
	FollowUp string `json:"follow_up,omitempty"`
	// EndWhenDone has the keeper end the run once its prompts have had their turns and checks.
	EndWhenDone bool `json:"end_when_done,omitempty"`
	// TurnsBefore counts the turns of earlier runs in the same clone. This run's turns are numbered on from there.
	TurnsBefore int `json:"turns_before,omitempty"`
	// Tokens were used by earlier runs since an operator last started the agent. They carry over so that a crash
	// does not renew the budget.
	Tokens Usage `json:"tokens,omitzero"`
	// Spent is the same by model, with its cost.
	Spent Spend `json:"spent,omitempty"`
	// Allowed are the hosts that the operator allowed the run before, if this is a restart.
	Allowed []policies.Rule `json:"allowed,omitempty"`
}

// Background reports whether the run is meant to outlive the command that started it.
func (e Created) Background() bool { return e.Owner.PID == 0 && e.Tether.PID == 0 }

func (Created) kind() string { return "created" }

func (e Created) apply(f *Facts, at time.Time) error {
	tier := e.Substrate.Capabilities.Tier()
	f.Created = e
	f.Conversation = e.Resume
	f.Status = Status{
		Name:         e.Name,
		Generation:   e.Generation,
		RunID:        e.PaneID,
		Role:         e.Role,
		Manager:      e.Manager,
		Team:         e.Team,
		Foreground:   e.Owner.PID != 0,
		EndsWhenDone: e.EndWhenDone,
		Private:      e.Private,
		State:        lifecycle.Starting,
		Since:        at,
		StartedAt:    at,
		Substrate:    e.Substrate.Substrate,
		Tier:         tier,
		Capabilities: e.Substrate.Capabilities,
		Governed:     tier > 0,
		Harness:      e.Harness,
		Dir:          e.Dir,
		Tokens:       e.Tokens,
		Checks:       e.Checks,
		Allowed:      e.Allowed,
	}
	f.addCharges(nil)
	return nil
}

// Opened says that the pane exists.
type Opened struct {
	Pane    adapters.Pane `json:"pane"`
	Process proc.ID       `json:"process,omitzero"`
	Server  proc.ID       `json:"server,omitzero"`
}

func (Opened) kind() string { return "opened" }

func (e Opened) apply(f *Facts, _ time.Time) error {
	f.Opened = &e
	f.Pane = e.Pane.Locator
	f.ServerPID = e.Server.PID
	return KeeperStarted{Keeper: e.Process}.apply(f, time.Time{})
}

// KeeperStarted says that the keeper has taken the run over.
type KeeperStarted struct {
	Keeper proc.ID `json:"keeper"`
	// RecordsTurns is false for the keeper of an earlier belay.
	RecordsTurns bool `json:"records_turns,omitempty"`
}

func (KeeperStarted) kind() string { return "kept" }

func (e KeeperStarted) apply(f *Facts, _ time.Time) error {
	f.Keeper, f.KeeperPID = e.Keeper, e.Keeper.PID
	f.RecordsTurns = e.RecordsTurns
	return nil
}

// Launched says that the agent's program runs.
type Launched struct {
	Agent proc.ID `json:"agent"`
}

func (Launched) kind() string { return "launched" }

func (e Launched) apply(f *Facts, _ time.Time) error {
	f.Launched = true
	f.PID = e.Agent.PID
	return nil
}

// Observed is a change of state, and what showed it.
type Observed struct {
	State    lifecycle.State `json:"state"`
	Detail   string          `json:"detail,omitempty"`
	Inferred bool            `json:"inferred,omitempty"`
	Source   string          `json:"source,omitempty"`
	Rule     string          `json:"rule,omitempty"`
	// Interrupted means that the agent is idle because its turn was cancelled.
	Interrupted bool `json:"interrupted,omitempty"`
	// Loading marks work that is part of the harness's start, and so begins no turn.
	Loading bool `json:"loading,omitempty"`
}

func (Observed) kind() string { return "state" }

func (e Observed) apply(f *Facts, at time.Time) error {
	was := f.State
	if err := f.move(e.State, at); err != nil {
		return err
	}
	if !f.RecordsTurns {
		f.followTurn(was, e)
	}
	f.Booted = true
	f.Detail, f.Inferred = e.Detail, e.Inferred
	return nil
}

// Conversation gives the ID of the harness conversation that a later run can resume.
type Conversation struct {
	ID string `json:"id"`
}

func (Conversation) kind() string { return "conversation" }

func (e Conversation) apply(f *Facts, _ time.Time) error {
	f.Conversation = e.ID
	return nil
}

// Stopping says that belay has begun to end the run.
type Stopping struct {
	Reason lifecycle.Reason `json:"reason"`
	Why    string           `json:"why,omitempty"`
}

func (Stopping) kind() string { return "stopping" }

func (e Stopping) apply(f *Facts, at time.Time) error {
	if err := f.move(lifecycle.Stopping, at); err != nil {
		return err
	}
	f.Stopping = &e
	return nil
}

// Ended says that the run is over. Only Session, Held and PolicyChanged may follow it.
type Ended struct {
	Reason   lifecycle.Reason `json:"reason"`
	ExitCode *int             `json:"exit_code,omitempty"`
	Error    string           `json:"error,omitempty"`
	Hint     string           `json:"hint,omitempty"`
	// Transient marks a failed launch that may work later.
	Transient bool     `json:"transient,omitempty"`
	LastLines []string `json:"last_lines,omitempty"`
	// GitChanged are the hooks and config files of its repositories that are not as they were.
	GitChanged []string `json:"git_changed,omitempty"`
	// ToolFiles are the changes to all that the operator's tools execute or obey.
	ToolFiles ToolFilesReport `json:"tool_files,omitzero"`
	TreeGone  bool            `json:"tree_gone"`
	// LastAlive is set if no belay process saw the run end, as when the host went down. It is the run's last sign
	// of life, and counts as the time when it ended.
	LastAlive time.Time `json:"last_alive,omitzero"`
	// Missing, if set, says what a pod that was lost has taken with it.
	Missing string `json:"missing,omitempty"`
}

func (Ended) kind() string { return "ended" }

func (e Ended) apply(f *Facts, at time.Time) error {
	if err := f.move(lifecycle.Ended, at); err != nil {
		return err
	}
	f.Ended = &e
	f.Asking = nil
	f.abandonCheck()
	f.EndReason = e.Reason
	f.ExitCode = e.ExitCode
	f.TreeGone = e.TreeGone
	f.Missing = e.Missing
	if e.Reason == lifecycle.Exited || e.Reason == lifecycle.Killed {
		f.EndReason = cmp.Or(f.StopSignal, e.Reason)
	}
	f.Error, f.Hint, f.LastLines = e.Error, e.Hint, e.LastLines
	f.GitChanged, f.ToolFiles = e.GitChanged, e.ToolFiles
	if e.Error == TeamDone {
		f.Error = ""
		f.TeamDone = true
	}
	if !e.LastAlive.IsZero() {
		f.Since = e.LastAlive
	}
	f.Ports = nil
	f.PID, f.KeeperPID, f.InitPID, f.ServerPID = 0, 0, 0, 0
	return nil
}

// Held says that an operator wants no restart.
type Held struct{}

func (Held) kind() string { return "held" }

func (Held) apply(f *Facts, _ time.Time) error {
	f.Held = true
	return nil
}

// Halted is what an agent was doing when a stop signal came, before it was interrupted.
type Halted struct {
	Signal lifecycle.Reason `json:"signal"`
	// At is when the keeper stopped passing on the agent's calls.
	At     time.Time       `json:"at"`
	State  lifecycle.State `json:"state"`
	Detail string          `json:"detail,omitempty"`
	Since  time.Time       `json:"since"`
	// Screen holds the last lines of the agent's screen, or of its output if it has no screen.
	Screen []string `json:"screen,omitempty"`
	// Calls are its last calls to the hub, oldest first.
	Calls []string `json:"calls,omitempty"`
}

func (Halted) kind() string { return "halted" }

func (e Halted) apply(f *Facts, _ time.Time) error {
	f.Halted = &e
	return nil
}
