package team

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// A Crew is a Team with the means to reach its agents.
type Crew struct {
	Team
	// Place returns the client for where an agent runs: the same one for the same
	// place. For the zero Agent that is the caller's own.
	Place func(Agent) *supervisor.Client
	// Booted waits for what remains of a start, and says if it failed.
	Booted func(context.Context, *supervisor.Client, supervisor.Spec, supervisor.Status) (supervisor.Status, error)
	// Progress is told of each Move as it ends, one at a time.
	Progress func(*Move)

	// Spread is set by Recall.
	Spread Spread

	// consent is what Admit was given for new hosts.
	consent supervisor.Acceptance
	telling sync.Mutex
}

// Stop is the step for a run that the team file no longer wants.
const Stop supervisor.Step = "stop"

// A Move is what is to become of one agent, and then what did.
type Move struct {
	// Name is the agent's, or that of a Host which could not be asked for its agents.
	Name string `json:"name"`
	Host string `json:"host,omitempty"`
	supervisor.Plan
	// Status is the agent once the move has been made.
	Status *supervisor.Status `json:"status,omitempty"`
	// Worktree is one that the move removed, or with Kept one that it did not, and why.
	Worktree string `json:"worktree,omitempty"`
	Kept     string `json:"kept,omitempty"`
	Err      error  `json:"-"`

	agent  Agent
	client *supervisor.Client
	done   chan struct{}
}

func (c *Crew) tell(m *Move) {
	c.telling.Lock()
	defer c.telling.Unlock()
	c.Progress(m)
}

// places lists the clients for this machine, if the team may run on it, and for each of its hosts.
func (c *Crew) places() (all []*supervisor.Client) {
	if runtime.GOOS == "linux" || len(c.Spread.Hosts) == 0 {
		all = append(all, c.Place(Agent{}))
	}
	for _, host := range c.Spread.Hosts {
		all = append(all, c.Place(Agent{Host: host}))
	}
	return all
}

// survey returns what runs at each place, and a failed move for each host that does not say.
func (c *Crew) survey(ctx context.Context) (map[*supervisor.Client]supervisor.Overview, []*Move, error) {
	all := map[*supervisor.Client]supervisor.Overview{}
	var asked []*Move
	for _, host := range c.Spread.Hosts {
		asked = append(asked, &Move{Name: host, Host: host, client: c.Place(Agent{Host: host})})
	}
	var mu sync.Mutex
	together(asked, nil, func(m *Move, _ []*Move) {
		o, err := m.client.Survey(ctx)
		if err != nil && !slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.Host == m.Host }) {
			err = hint.With(err, "the team has run there; if that host is gone for good, take it out of %s", c.Spread.dir.Spread(c.Path))
		}
		mu.Lock()
		defer mu.Unlock()
		all[m.client], m.Err = o, err
	})
	here, err := c.surveyHere(ctx)
	all[c.Place(Agent{})] = here
	return all, slices.DeleteFunc(asked, func(m *Move) bool { return m.Err == nil }), err
}

// stops returns a move for each run of the team that is wanted stopped.
func (c *Crew) stops(now map[*supervisor.Client]supervisor.Overview, wanted func(*supervisor.Client, supervisor.Status) bool) (moves []*Move) {
	for _, client := range c.places() {
		for _, st := range now[client].Agents {
			if st.Team == c.Path && wanted(client, st) {
				a, _ := c.agent(st.Name)
				moves = append(moves, &Move{Name: st.Name, Host: client.Host(), Plan: supervisor.Plan{Step: Stop, Generation: st.Generation}, agent: a, client: client})
			}
		}
	}
	return moves
}

func (t Team) agent(name string) (Agent, bool) {
	if i := slices.IndexFunc(t.Agents, func(a Agent) bool { return a.Name == name }); i >= 0 {
		return t.Agents[i], true
	}
	return Agent{}, false
}

// live reports whether an agent runs, or is about to again.
func live(st supervisor.Status) bool { return st.State != lifecycle.Ended || !st.RestartAt.IsZero() }

// together makes moves in parallel, each once those that it follows have ended. It is given those.
func together(moves []*Move, follows func(m, other *Move) bool, do func(m *Move, before []*Move)) {
	for _, m := range moves {
		m.done = make(chan struct{})
	}
	var all sync.WaitGroup
	for _, m := range moves {
		all.Go(func() {
			defer close(m.done)
			var before []*Move
			for _, other := range moves {
				if follows != nil && follows(m, other) {
					<-other.done
					before = append(before, other)
				}
			}
			do(m, before)
		})
	}
	all.Wait()
}

func startsAfter(m, other *Move) bool { return slices.Contains(m.agent.After, other.Name) }
