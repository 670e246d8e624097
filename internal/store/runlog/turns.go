package runlog

import (
	"github.com/belay/belay/internal/store/statedir"
)

// RunOfTurn returns the run that had a turn. That is an earlier one than latest only in a clone, whose turns are
// numbered on from run to run. The run may have been pruned.
func RunOfTurn(latest statedir.Run, turn int) statedir.Run {
	for r := latest; ; r = r.Agent().Run(r.Generation() - 1) {
		f, _ := Read(r) // with no first event, it has no turns before it
		before := f.Created.TurnsBefore
		if before == 0 || turn > before || r.Generation() == 1 {
			return r
		}
	}
}
