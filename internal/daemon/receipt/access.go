package receipt

import (
	"slices"

	"github.com/belay/belay/internal/model/run"
)

// maxExecs is how many of the operator's commands a receipt lists. The trace has them all.
const maxExecs = 100

// addAccess counts a command that the operator ran in the sandbox, or a port that they published.
func (s *runHistory) addAccess(event run.Event) {
	t := &s.tally
	switch e := event.(type) {
	case *run.ExecStarted:
		t.ExecCount++
		if len(t.Execs) < maxExecs {
			t.Execs = append(t.Execs, e.Exec)
		}
	case *run.ExecEnded:
		if i := slices.IndexFunc(t.Execs, func(x run.Exec) bool { return x.Number == e.Number }); i >= 0 {
			t.Execs[i].ExitCode = e.ExitCode
		}
	case *run.PortOpened:
		if !slices.Contains(t.Ports, e.Port) {
			t.Ports = append(t.Ports, e.Port)
		}
	}
}
