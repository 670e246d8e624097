// Package lifecycle defines the states of a run, the legal moves between them, the reasons why a run ends, when
// its agent counts as present, and when it restarts. It does no I/O.
package lifecycle

import (
	"fmt"
	"slices"
	"time"
)

// State is where a run is in its life.
type State string

// A run starts, moves freely among the five states after Starting, stops and ends.
const (
	Starting State = "starting"
	Idle     State = "idle"
	Working  State = "working"
	Blocked  State = "blocked"
	Unknown  State = "unknown"
	Stalled  State = "stalled"
	Stopping State = "stopping"
	Ended    State = "ended"
)

// Queued is the state of an agent that waits in the queue. No run is ever in it.
const Queued State = "queued"

// States lists the states of a run, in order.
var States = []State{Starting, Idle, Working, Blocked, Unknown, Stalled, Stopping, Ended}

// Booted reports whether the agent is up and nobody has asked it to stop.
func (s State) Booted() bool { return slices.Contains(States[1:6], s) }

// Waiting reports whether the agent waits for input.
func (s State) Waiting() bool { return s == Idle || s == Blocked }

// Move returns an error unless a run may go from s to next.
func (s State) Move(next State) error {
	var legal bool
	switch {
	case s == Starting || s.Booted():
		legal = next.Booted() || next == Stopping || next == Ended
	case s == Stopping:
		legal = next == Ended
	}
	if !legal {
		return fmt.Errorf("a run cannot go from %s to %s", s, next)
	}
	return nil
}

// DefaultGrace is how long a run is Stopping before it is killed.
const DefaultGrace = 10 * time.Second

// Reason is why a run ended.
type Reason string

// The reasons. Those in capitals come from the hub or the budget.
const (
	Exited          Reason = "exited"
	Killed          Reason = "killed"
	Stopped         Reason = "stopped"
	Timeout         Reason = "timeout"
	StalledOut      Reason = "stalled"
	LaunchFailed    Reason = "launch_failed"
	BudgetExhausted Reason = "BUDGET_EXHAUSTED"
	StopRequested   Reason = "STOP_REQUESTED"
	AgentRevoked    Reason = "AGENT_REVOKED"
	Restricted      Reason = "RESTRICTED"
	Superseded      Reason = "SESSION_SUPERSEDED"
)

// StopSignal reports whether the hub took the run's access away.
func (r Reason) StopSignal() bool {
	return r == StopRequested || r == AgentRevoked || r == Restricted || r == Superseded
}

// CheckGeneration returns an error if an operation was meant for another run of the agent. A meant of zero
// stands for the current run.
func CheckGeneration(meant, current int) error {
	if meant != 0 && meant != current {
		return fmt.Errorf("generation %d is not the current one, which is %d", meant, current)
	}
	return nil
}
