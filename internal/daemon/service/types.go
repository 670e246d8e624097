package service

import (
	"os"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Inspection is the saved launch settings and the latest records of one run.
type Inspection struct {
	// Recipe is the saved launch settings. It names variables, but holds none of their values.
	Recipe resolve.Inspected `json:"recipe"`
	// Trace covers records of every kind.
	Trace api.Excerpt `json:"trace"`
	// Control covers the records of prompts, keys, actions and stops.
	Control api.Excerpt `json:"control"`
}

// Foreground says how a run is joined to its caller.
type Foreground struct {
	// Stdin, Stdout and Stderr become the agent's streams on the plain substrate.
	Stdin, Stdout, Stderr *os.File
	// Attach shows the pane of any other substrate on Stdin and Stdout.
	Attach bool
	// Detached, if set, is called when a person leaves that view before the run ends.
	Detached func()
	// Follow, if set, is called once the agent has started, and may use the run or stop it.
	// Run continues when Follow has returned.
	Follow func(run.Status)
	// Restarting, if set, is called with each run that has ended and is about to be followed by another.
	Restarting func(run.Status)
}
