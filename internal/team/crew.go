package team

import (
	"context"
	"slices"
	"sync"

	"github.com/belay/belay/internal/lifecycle"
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

	telling sync.Mutex
}

// Stop is the step for a run that the team file no longer wants.
const Stop supervisor.Step = "stop"

// A Move is what is to become of one agent, and then what did.
type Move struct {
	Name string `json:"name"`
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

// places lists the distinct clients of the team.
func (c *Crew) places() (all []*supervisor.Client) {
	for _, a := range c.Agents {
		if client := c.Place(a); !slices.Contains(all, client) {
			all = append(all, client)
		}
	}
	if all == nil {
		all = append(all, c.Place(Agent{}))
	}
	return all
}

// survey returns what runs at each place.
func (c *Crew) survey(ctx context.Context) (map[*supervisor.Client]supervisor.Overview, error) {
	all := map[*supervisor.Client]supervisor.Overview{}
	for _, client := range c.places() {
		var err error
		if all[client], err = client.Survey(ctx); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// stops returns a move for each run of the team that is wanted stopped.
func (c *Crew) stops(now map[*supervisor.Client]supervisor.Overview, wanted func(*supervisor.Client, supervisor.Status) bool) (moves []*Move) {
	for _, client := range c.places() {
		for _, st := range now[client].Agents {
			if st.Team == c.Path && wanted(client, st) {
				a, _ := c.agent(st.Name)
				moves = append(moves, &Move{Name: st.Name, Plan: supervisor.Plan{Step: Stop, Generation: st.Generation}, agent: a, client: client})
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
