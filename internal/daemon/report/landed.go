package report

import (
	"github.com/belay/belay/internal/model/evidence"
)

// landingsOf returns the landings of an agent's runs, oldest first. It leaves out those of a run whose records fail
// their check.
func landingsOf(runs []evidence.Evidence) (all []evidence.Landing) {
	for _, e := range runs {
		if e.Fault == nil {
			all = append(all, e.Landings...)
		}
	}
	return all
}

// LandedOn names the branch of the agent's latest landing, if it has one.
func (a agent) LandedOn() string {
	if len(a.Landings) == 0 {
		return ""
	}
	return a.Landings[len(a.Landings)-1].Branch
}

// LandedAgents returns the agents whose work has landed.
func (p page) LandedAgents() (landed []*agent) {
	for _, a := range p.Agents {
		if len(a.Landings) > 0 {
			landed = append(landed, a)
		}
	}
	return landed
}
