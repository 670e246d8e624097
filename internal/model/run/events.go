package run

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
)

// An Event is the data of a trace record. docs/formats.md lists them.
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
		&Observed{}, &Refused{}, &Sending{}, &Delivered{}, &Keyed{}, &Session{}, &Created{}, &Opened{}, &Kept{},
		&Sandboxed{}, &Launched{}, &Conversation{}, &Stopping{}, &Ended{}, &Held{}, &Ruled{}, &Spent{}, &Limited{}, &Baseline{}, &Halted{},
		&Controlled{}, &Briefed{}, &TookUp{}, &Called{}, &Pruned{},
	} {
		if KindOf(e) == kind {
			return e, json.Unmarshal(data, e)
		}
	}
	return nil, nil
}

func (f *Facts) move(next lifecycle.State, at time.Time) error {
	if err := f.State.Move(next); err != nil {
		return err
	}
	if next != f.State {
		f.Since = at
	}
	if !next.Booted() && f.State != lifecycle.Stopping {
		f.LastState, f.LastDetail = f.State, f.Detail
	}
	f.State, f.Detail, f.Inferred = next, "", false
	return nil
}

// Created is the first event.
type Created struct {
	Name       string `json:"name"`
	Generation int    `json:"generation"`
	// PaneID is what the pane will be opened as.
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
	// Checks are those of the readiness gate that did not simply pass.
	Checks []Check `json:"checks,omitempty"`
	// Request lets a client that repeats its request find this run.
	Request string `json:"request,omitempty"`
	// Operator means that a person asked for this run, not a restart policy.
	Operator bool `json:"operator"`
	Streak   int  `json:"streak,omitempty"`
	// Owner is a foreground `belay run`, which the run must not outlive.
	Owner proc.ID `json:"owner,omitzero"`
	// Declared means that `belay up` asked for it, which is no answer to a stop from the hub.
	Declared bool `json:"declared,omitempty"`
	// Tether is a `belay up --wait` or a manager's keeper, which neither the run nor its restarts may outlive.
	Tether proc.ID `json:"tether,omitzero"`
	// Resume is the harness's conversation to go on with.
	Resume string `json:"resume,omitempty"`
	// Tokens are those of the runs since an operator last started one, so that a crash renews no budget.
	Tokens Usage `json:"tokens,omitzero"`
}

// Background reports whether the run is meant to outlive the command that started it.
func (e Created) Background() bool { return e.Owner.PID == 0 && e.Tether.PID == 0 }

func (Created) kind() string { return "created" }

func (e Created) apply(f *Facts, at time.Time) error {
	tier := e.Substrate.Capabilities.Tier()
	f.Created, f.Conversation = e, e.Resume
	f.Status = Status{
		Name: e.Name, Generation: e.Generation, State: lifecycle.Starting, Since: at, StartedAt: at, Harness: e.Harness, Dir: e.Dir, Tokens: e.Tokens,
		RunID: e.PaneID, Role: e.Role, Team: e.Team, Manager: e.Manager, Checks: e.Checks, Foreground: e.Owner.PID != 0,
		Substrate: e.Substrate.Substrate, Tier: tier, Governed: tier > 0, Capabilities: e.Substrate.Capabilities,
	}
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
	f.Opened, f.Pane, f.ServerPID = &e, e.Pane.Locator, e.Server.PID
	return Kept{e.Process}.apply(f, time.Time{})
}

// Kept says that the keeper has taken the run over.
type Kept struct {
	Keeper proc.ID `json:"keeper"`
}

func (Kept) kind() string { return "kept" }

func (e Kept) apply(f *Facts, _ time.Time) error {
	f.Keeper, f.KeeperPID = e.Keeper, e.Keeper.PID
	return nil
}

// Sandboxed says that the sandbox stands, still empty.
type Sandboxed struct {
	Tree   Tree          `json:"tree"`
	Report SandboxReport `json:"report"`
}

func (Sandboxed) kind() string { return "sandboxed" }

func (e Sandboxed) apply(f *Facts, _ time.Time) error {
	f.Tree, f.InitPID, f.Sandbox = e.Tree, e.Tree.Init.PID, &e.Report
	return nil
}

// Launched says that the agent's program runs.
type Launched struct {
	Agent proc.ID `json:"agent"`
}

func (Launched) kind() string { return "launched" }

func (e Launched) apply(f *Facts, _ time.Time) error {
	f.Launched, f.PID = true, e.Agent.PID
	return nil
}

// Observed is a change of state, and what showed it.
type Observed struct {
	State    lifecycle.State `json:"state"`
	Detail   string          `json:"detail,omitempty"`
	Inferred bool            `json:"inferred,omitempty"`
	Source   string          `json:"source,omitempty"`
	Rule     string          `json:"rule,omitempty"`
	// Interrupted marks an idle that follows a turn which was cancelled.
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
	f.followTurn(was, e)
	f.Booted, f.Detail, f.Inferred = true, e.Detail, e.Inferred
	return nil
}

// Conversation names what a later generation can resume.
type Conversation struct {
	ID string `json:"id"`
}

func (Conversation) kind() string { return "conversation" }

func (e Conversation) apply(f *Facts, _ time.Time) error {
	f.Conversation = e.ID
	return nil
}

// Refused is a connection that the policy did not allow.
type Refused struct {
	Refusal
	// Count is how many times in all, so far.
	Count int `json:"count"`
}

func (Refused) kind() string { return "refused" }

func (Refused) apply(*Facts, time.Time) error { return nil }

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

// Ended is the run's end. Only Session, Held and Ruled may follow it.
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
	// LastAlive is set if nothing of belay's saw the end, as when the host went down. It is the run's
	// last sign of life, and counts as the time of its end.
	LastAlive time.Time `json:"last_alive,omitzero"`
}

func (Ended) kind() string { return "ended" }

func (e Ended) apply(f *Facts, at time.Time) error {
	if err := f.move(lifecycle.Ended, at); err != nil {
		return err
	}
	f.Ended, f.EndReason, f.ExitCode, f.TreeGone = &e, e.Reason, e.ExitCode, e.TreeGone
	if e.Reason == lifecycle.Exited || e.Reason == lifecycle.Killed {
		f.EndReason = cmp.Or(f.StopSignal, e.Reason)
	}
	f.Error, f.Hint, f.LastLines = e.Error, e.Hint, e.LastLines
	f.GitChanged, f.ToolFiles = e.GitChanged, e.ToolFiles
	if e.Error == TeamDone {
		f.Error, f.TeamDone = "", true
	}
	if !e.LastAlive.IsZero() {
		f.Since = e.LastAlive
	}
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
	// At is when its door was shut.
	At     time.Time       `json:"at"`
	State  lifecycle.State `json:"state"`
	Detail string          `json:"detail,omitempty"`
	Since  time.Time       `json:"since"`
	// Screen is the end of its screen, or with none of its output.
	Screen []string `json:"screen,omitempty"`
	// Calls are its last calls to the hub, oldest first.
	Calls []string `json:"calls,omitempty"`
}

func (Halted) kind() string { return "halted" }

func (e Halted) apply(f *Facts, _ time.Time) error {
	f.Halted = &e
	return nil
}

// Add applies an event that happened at a time. If that fails, nothing changes.
func (f *Facts) Add(e Event, at time.Time) error {
	if err := e.apply(f, at); err != nil {
		return err
	}
	f.Events++
	return nil
}

// Pruned is read in the place of records that have been removed, and is never written to a trace.
type Pruned struct {
	Gap Gap `json:"gap,omitzero"`
	// Facts are what the trace added up to with the last of them.
	Facts Facts `json:"facts,omitzero"`
}

func (Pruned) kind() string { return "pruned" }

func (e Pruned) apply(f *Facts, _ time.Time) error {
	*f = e.Facts
	f.Events-- // this is not one of them
	return nil
}
