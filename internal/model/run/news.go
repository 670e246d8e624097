package run

import "github.com/belay/belay/internal/model/lifecycle"

// News says which turns have a result that the operator would want to hear of.
type News struct {
	// Turn is the latest that was closed while the run went on, and WithRun the one that was closed as it ended.
	Turn    int `json:"turn,omitempty"`
	WithRun int `json:"with_run,omitempty"`
	// Briefing means that the latest turn only answers belay's own briefing.
	Briefing bool `json:"briefing,omitempty"`
}

func (n *News) noteClosed(e TurnClosed) {
	switch {
	case e.Again || n.Briefing:
	case e.WithRun:
		n.WithRun = e.Turn
	default:
		n.Turn = e.Turn
	}
}

// Latest returns the number of the latest such turn of a run, or 0. A turn that an operator cut off is no news.
func (n News) Latest(st Status) int {
	if st.State == lifecycle.Ended && st.EndReason != lifecycle.Stopped {
		return max(n.Turn, n.WithRun)
	}
	return n.Turn
}
