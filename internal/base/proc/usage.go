package proc

import (
	"os"
	"time"
)

// tick is the unit of CPU time in /proc, on every architecture that belay runs on.
const tick = 10 * time.Millisecond

// Usage is what the processes below one have taken.
type Usage struct {
	// CPU includes that of processes which have ended.
	CPU time.Duration `json:"cpu_ns"`
	// Memory is the resident bytes of each, added up, so a shared page counts once for each.
	Memory    int64 `json:"memory"`
	Processes int   `json:"processes"`
}

// UsageBelow reads the process table once, and calls each with the label of every root that still runs.
func UsageBelow[Label any](roots map[ID]Label, each func(Label, Usage)) error {
	all, err := All()
	children := familiesOf(all)
	for _, root := range all {
		label, ok := roots[root.ID]
		if !ok {
			continue
		}
		u := Usage{CPU: time.Duration(root.stat.reaped) * tick}
		for _, p := range children.take(root.PID) {
			u.CPU += time.Duration(p.stat.ticks+p.stat.reaped) * tick
			u.Memory += p.stat.pages * int64(os.Getpagesize())
			u.Processes++
		}
		each(label, u)
	}
	return err
}
