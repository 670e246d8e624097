package lifecycle

import "time"

// How long an agent may show no life before it counts as stalled.
const (
	StallWindow = 10 * time.Minute
	// CallerDeadline is the limit that Olimpyx sets. It applies where belay cannot see that an agent is waiting.
	CallerDeadline = 75 * time.Second
)

// Vitals are what a keeper knows of its living agent.
type Vitals struct {
	// Suspended means that the agent's own process is stopped by a signal.
	Suspended bool
	// Waiting means idle or blocked, where belay can see that and wake it.
	Waiting bool
	// Silent is the time since its last output, hook or call.
	Silent time.Duration
}

// Present reports whether the keeper may truthfully send a heartbeat for this agent.
func (v Vitals) Present(window time.Duration) bool {
	return !v.Suspended && !v.Overdue(window)
}

// Overdue reports whether the agent has been silent for the whole window, and is not just waiting for input.
func (v Vitals) Overdue(window time.Duration) bool {
	return v.Silent >= window && (v.Suspended || !v.Waiting)
}
