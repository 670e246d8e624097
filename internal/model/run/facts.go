package run

import (
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/policies"
)

// Facts are all that a run's events add up to.
type Facts struct {
	Status
	// Events counts the events applied, which tells the later of two Facts.
	Events  int     `json:"events"`
	Created Created `json:"created"`
	Opened  *Opened `json:"opened,omitempty"`

	Keeper proc.ID `json:"keeper"`
	Tree   Tree    `json:"tree"`
	// RecordsTurns means that the keeper decides where turns start and end, and records that.
	RecordsTurns bool `json:"records_turns,omitempty"`
	News         News `json:"news,omitzero"`
	// Launched means that the agent's program was started, and Booted that it came up.
	Launched     bool   `json:"launched"`
	Booted       bool   `json:"booted"`
	Conversation string `json:"conversation,omitempty"`

	Briefed *Briefed `json:"briefed,omitempty"`
	// Quoted is how many lines of the last prompt read as a wake marker.
	Quoted int `json:"quoted,omitempty"`
	// Standing identifies the wake marker that was on the screen before that prompt.
	Standing string `json:"standing,omitempty"`
	// InForce is the current policy, if it has changed since the launch.
	InForce *policies.Policy `json:"in_force,omitempty"`
	// CredentialsSent is kept here so that it outlasts pruning.
	CredentialsSent []CredentialSent `json:"credentials_sent,omitempty"`
	// Charges are this run's sums by model. Use Spent, which adds what an earlier belay counted.
	Charges Spend `json:"charges,omitempty"`
	// GitConfigSaved is the keeper's last change to the repository's config.
	GitConfigSaved *GitConfigSaved `json:"git_config_saved,omitempty"`

	// Checking is set while the processes of a check may exist.
	Checking *CheckStarted `json:"checking,omitempty"`
	// Undoing is set while an undo is under way, or if it was cut off.
	Undoing *Undoing `json:"undoing,omitempty"`

	Stopping *Stopping `json:"stopping,omitempty"`
	Ended    *Ended    `json:"ended,omitempty"`
	Held     bool      `json:"held,omitempty"`
}

// Add applies an event that happened at a time. If that fails, nothing changes.
func (f *Facts) Add(e Event, at time.Time) error {
	if err := e.apply(f, at); err != nil {
		return err
	}
	f.Events++
	return nil
}

// move changes the state, if the lifecycle allows it.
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
	f.State, f.Detail = next, ""
	f.Inferred = false
	return nil
}

// Next applies a restart policy to a run that has ended.
func (f Facts) Next(policy lifecycle.Restart) lifecycle.Decision {
	if f.Ended == nil || f.Held {
		return lifecycle.Decision{}
	}
	// If an operator saw the launch fail, do not retry it.
	return NextRun(f.Status, policy, f.Created.Streak, f.Ended.Transient && !f.Created.Operator)
}

// NextRun is the rule for restarts, in the background and the foreground alike. No run follows one
// whose processes were not seen to end. streak is how many restarts in a row led to this run, and
// transient marks a failed launch that may work later.
func NextRun(ended Status, policy lifecycle.Restart, streak int, transient bool) lifecycle.Decision {
	if ended.StopSignal != "" || !ended.TreeGone {
		return lifecycle.Decision{}
	}
	e := lifecycle.Ending{
		Reason:    ended.EndReason,
		Lasted:    ended.Since.Sub(ended.StartedAt),
		Streak:    streak,
		Transient: transient,
	}
	if ended.ExitCode != nil {
		e.ExitCode = *ended.ExitCode
	}
	return policy.Decide(e)
}
