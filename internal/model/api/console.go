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
	// Last means that the run has ended, and no other View follows.
	Last bool `json:"last,omitempty"`
}

// Use is the CPU time and memory of a live run's processes. It does not count those of belay itself.
type Use struct {
	Target
	proc.Usage
}
