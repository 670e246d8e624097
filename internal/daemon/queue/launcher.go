package queue

import (
	"context"

	"github.com/belay/belay/internal/model/run"
)

// A Launcher runs items.
type Launcher interface {
	// Run starts the job's run unless that exists, and follows it to its end. It calls report as soon as the run
	// exists, and whenever its Progress may have changed. A run that cannot start is an End too.
	//
	// An error means that the end is not known, as when ctx ends. The item then keeps its slot, and Run is called
	// for the same job again, by this queue or the next.
	Run(ctx context.Context, job Job, report func(Progress)) (End, error)
}

// A Job is one run of an item.
type Job struct {
	Name string
	// Request is unique to this run of this item.
	Request string
	// After is the generation of the item's previous run, or 0. The job's run is the one that follows it.
	After int
	// Started means that the run is known to have existed, and so must not be started, even if it has vanished.
	Started bool
	// Automatic means that the queue itself repeats the item, so that its budget is not renewed.
	Automatic bool
	// Input, if set, is what Requeue was given. The run is to work on that, and not on what the item was added for.
	Input []byte
	// Repeat means that an earlier job had the same work, and did not end well.
	Repeat bool
	// Needs names the agents whose work it starts from. All have ended well.
	Needs []string
	// Payload is what was added with the item. It is nil if Started is set.
	Payload [][]byte
}

// Progress is what is known of a job's run so far.
type Progress struct {
	Generation int
	// CostUSD is the cost of this run alone, or nil. Unpriced means that it has used a model with no price.
	CostUSD  *float64
	Unpriced bool
	// NeedsYou, if set, is a clause on the dialog or question that the run waits at.
	NeedsYou string
	// RateLimited means that the provider is refusing the run's calls. With an End, the item is queued again.
	RateLimited bool
}

// An End says how a job went. Its Generation is 0 if it got no run.
type End struct {
	Progress
	Outcome   run.Outcome
	Why, Hint string
	// Untouched means that a passing fault kept the agent from starting, so that it is safe to try again.
	Untouched bool
}
