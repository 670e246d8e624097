package api

import (
	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
)

// ViewParams names a run, and the last View of it that the caller has.
type ViewParams struct {
	Target
	Revision string `json:"revision"`
}

// View is the latest screen that the supervisor has seen of a run.
type View struct {
	Screen   adapters.Screen `json:"screen"`
	Revision string          `json:"revision"`
	// Last means that the run has ended, and no other follows.
	Last bool `json:"last,omitempty"`
}

// Use is what a live run's processes have taken, without belay's own.
type Use struct {
	Target
	proc.Usage
}
