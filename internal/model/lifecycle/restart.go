package lifecycle

import (
	"time"

	"github.com/belay/belay/internal/base/wait"
)

// Restart says when an agent gets a new run without being asked.
type Restart string

// The restart policies.
const (
	Never     Restart = "never"
	OnFailure Restart = "on-failure"
	Always    Restart = "always"
)

const (
	// CrashLoopLimit is how many short runs in a row are restarted.
	CrashLoopLimit = 10
	// healthyAfter is how long a run must last to clear the count.
	healthyAfter = 30 * time.Second
	firstDelay   = 100 * time.Millisecond
	longestDelay = 30 * time.Second
)

// Ending is what the restart decision needs to know of a run.
type Ending struct {
	Reason   Reason
	ExitCode int
	// Transient marks a failed launch that may work later.
	Transient bool
	Lasted    time.Duration
	// Streak is how many restarts in a row led to this run.
	Streak int
}

// Decision is what follows a run's end.
type Decision struct {
	Restart bool
	// CrashLoop means that the policy wanted a restart but the limit was reached.
	CrashLoop bool
	Delay     time.Duration
	// Streak is the value of Ending.Streak for the next run.
	Streak int
}

// Decide applies the restart policy. No policy restarts a run that an operator, a limit or the hub ended, or a
// launch that was refused.
func (r Restart) Decide(e Ending) Decision {
	crashed := e.Reason == Killed || e.Reason == Exited && e.ExitCode != 0
	failed := crashed || e.Reason == StalledOut || e.Reason == LaunchFailed && e.Transient
	wanted := r == OnFailure && failed || r == Always && (failed || e.Reason == Exited)
	if !wanted {
		return Decision{}
	}
	if e.Lasted >= healthyAfter {
		e.Streak = 0
	}
	if e.Streak >= CrashLoopLimit {
		return Decision{CrashLoop: true}
	}
	backoff := wait.Backoff{First: firstDelay, Max: longestDelay}
	return Decision{Restart: true, Delay: backoff.Pause(e.Streak), Streak: e.Streak + 1}
}
