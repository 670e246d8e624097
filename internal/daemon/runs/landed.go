package runs

import (
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// landed is nil once the agent has other work than what has landed.
func (s State) landed(st run.Status) *run.Landed {
	if s.Landed != nil && st.Work != nil && st.Work.Error != "" && s.Landed.At.After(s.Facts.Since) {
		return s.Landed // the landing has brought the work back itself
	}
	if s.Landed == nil || !st.Work.Brought() || st.Work.Commit != s.Landed.Work {
		return nil
	}
	return s.Landed
}

// ReloadLanded reads again where the agent's work has landed.
func (r *Run) ReloadLanded() {
	r.update(func(s *State) { s.Landed = lastLanding(r.Dir.Agent()) })
}

func lastLanding(agent statedir.Agent) *run.Landed {
	all, _ := runlog.Landings(agent) // without the file, nothing shows as landed
	if len(all) == 0 {
		return nil
	}
	return &all[len(all)-1]
}
