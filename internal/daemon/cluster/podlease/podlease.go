package podlease

import (
	"errors"
	"time"
)

// The reasons why a Grant is refused. None of them passes.
var (
	ErrTaken   = errors.New("another process has taken this run")
	ErrRevoked = errors.New("the run's lease has been withdrawn")
	ErrOver    = errors.New("the run's lease has run out")
)

// killTime is how long a node may take to kill a pod's processes.
const killTime = 2 * time.Second

// Handover is how long a controller may go on granting leases after it last wrote to its volume.
const Handover = 15 * time.Second

// Terms is the length of a lease.
type Terms time.Duration

// RenewEvery is the pause between two renewals. An outage that is shorter than the rest of the lease ends no agent.
func (t Terms) RenewEvery() time.Duration { return time.Duration(t) / 6 }

// Deadline is when a pod must end its agent, if the last request that was granted was sent at this reading of
// its clock. That clock must go on while the node is suspended.
func (t Terms) Deadline(sent time.Duration) time.Duration { return sent + time.Duration(t) }

// wait is how long the controller waits after a request. The tenth allows for a pod's clock that runs slow.
func (t Terms) wait() time.Duration { return time.Duration(t) + time.Duration(t)/10 + killTime }

// A Grant is what the controller has promised for one run. It is not safe for concurrent use.
type Grant struct {
	terms   Terms
	holder  string
	renewed time.Time
	revoked bool
	// inherited is the last moment at which an earlier controller may grant the lease.
	inherited time.Time
}

// New returns the Grant of a run. holder is empty if no process has taken the run yet. Otherwise an earlier controller
// may have renewed the lease at any time before now, or may do so during the Handover, so it is counted from then.
func New(terms Terms, holder string, now time.Time) Grant {
	g := Grant{terms: terms, holder: holder, renewed: now}
	if holder != "" {
		g.inherited = now.Add(Handover)
	}
	return g
}

// Holder returns the one process that may run the agent, or "". It must be on disk before that process is answered.
func (g *Grant) Holder() string { return g.holder }

// Renew grants the lease from now. The first process to ask becomes the holder, for good.
func (g *Grant) Renew(holder string, now time.Time) error {
	switch {
	case holder == "" || g.holder != "" && holder != g.holder:
		return ErrTaken
	case g.revoked:
		return ErrRevoked
	case g.Over(now):
		return ErrOver
	}
	g.holder = holder
	g.renewed = now
	return nil
}

// Revoke refuses every later renewal. What has been granted stands until it runs out.
func (g *Grant) Revoke() { g.revoked = true }

// Revoked reports whether Revoke has been called.
func (g *Grant) Revoked() bool { return g.revoked }

// Over reports whether the agent is not running, and never will be.
func (g *Grant) Over(now time.Time) bool {
	if g.holder == "" {
		return g.revoked
	}
	return !now.Before(g.OverAt())
}

// OverAt is when a lease that has a holder is Over, unless it is renewed.
func (g *Grant) OverAt() time.Time {
	if g.inherited.After(g.renewed) {
		return g.inherited.Add(g.terms.wait())
	}
	return g.renewed.Add(g.terms.wait())
}

// SilentAt is when the holder has missed two renewals.
func (g *Grant) SilentAt() time.Time { return g.renewed.Add(time.Duration(g.terms) / 2) }
