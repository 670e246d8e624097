package run

import "github.com/belay/belay/internal/model/lifecycle"

// EndedAsPlanned reports whether a run was stopped only because its last turn was over. Its outcome then says more
// than its end reason.
func (s Status) EndedAsPlanned() bool {
	return s.EndsWhenDone && s.EndReason == lifecycle.Stopped && s.Turn != nil && s.TurnsFinished >= s.Turn.Number
}
