package team

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// A Reconciler is a Team with the means to reach its agents.
type Reconciler struct {
	Team
	// Place returns the client for where an agent runs: the same one for the same
	// place. For the zero Agent that is the caller's own.
	Place func(Agent) *supervisor.Client
	// Progress is told of each Move as it ends, one at a time.
	Progress func(*Change)

	// HostList is set by Recall.
	HostList HostList

	// consent is what Admit was given for new hosts.
	consent   supervisor.Acceptance
	reporting sync.Mutex
}

// Open reads a team file, and returns a Reconciler that reaches its agents through c.
// If the file is broken or gone, Open returns the error and also a Reconciler with no agents, which can stop the team.
func Open(c *supervisor.Client, file string, progress func(*Change)) (*Reconciler, error) {
	path, err := Locate(file)
	if err != nil {
		return nil, err
	}
	t, fileErr := Load(path)
	r := &Reconciler{
		Team:     t,
		Place:    func(a Agent) *supervisor.Client { return c.On(a.Host) },
		Progress: progress,
	}
	dir, err := statedir.Default()
	if err != nil {
		return nil, err
	}
	if err := r.LoadHosts(dir); err != nil {
		return nil, err
	}
	return r, fileErr
}

// Stop is the step for a run that the team file no longer wants.
const Stop supervisor.Step = "stop"

// A Change is what is to become of one agent, and then what did.
type Change struct {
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

func (c *Reconciler) report(m *Change) {
	c.reporting.Lock()
	defer c.reporting.Unlock()
	c.Progress(m)
}

// places lists the clients for this machine, if the team may run on it, and for each of its hosts.
func (c *Reconciler) places() (all []*supervisor.Client) {
	if runtime.GOOS == "linux" || len(c.HostList.Hosts) == 0 {
		all = append(all, c.Place(Agent{}))
	}
	for _, host := range c.HostList.Hosts {
		all = append(all, c.Place(Agent{Host: host}))
	}
	return all
}

// survey returns what runs at each place, and a failed move for each host that does not say.
func (c *Reconciler) survey(ctx context.Context) (map[*supervisor.Client]supervisor.Overview, []*Change, error) {
	all := map[*supervisor.Client]supervisor.Overview{}
	var asked []*Change
	for _, host := range c.HostList.Hosts {
		asked = append(asked, &Change{Name: host, Host: host, client: c.Place(Agent{Host: host})})
	}
	var mu sync.Mutex
	inParallel(asked, nil, func(m *Change, _ []*Change) {
		o, err := m.client.Survey(ctx)
		if err != nil && !slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.Host == m.Host }) {
			err = hint.With(err, "the team has run there; if that host is gone for good, take it out of %s",
				c.HostList.dir.Spread(c.Path))
		}
		mu.Lock()
		defer mu.Unlock()
		all[m.client] = o
		m.Err = err
	})
	here, err := c.surveyHere(ctx)
	all[c.Place(Agent{})] = here
	return all, slices.DeleteFunc(asked, func(m *Change) bool { return m.Err == nil }), err
}

// stops returns a move for each run of the team that is wanted stopped.
func (c *Reconciler) stops(
	now map[*supervisor.Client]supervisor.Overview, wanted func(*supervisor.Client, supervisor.Status) bool,
) (moves []*Change) {
	for _, client := range c.places() {
		for _, st := range now[client].Agents {
			if st.Team == c.Path && wanted(client, st) {
				a, _ := c.agent(st.Name)
				moves = append(moves, &Change{
					Name:   st.Name,
					Host:   client.Host(),
					Plan:   supervisor.Plan{Step: Stop, Generation: st.Generation},
					agent:  a,
					client: client,
				})
			}
		}
	}
	return moves
}

// Names returns the agents' names, in the order of the file.
func (t Team) Names() []string {
	var names []string
	for _, a := range t.Agents {
		names = append(names, a.Name)
	}
	return names
}

func (t Team) agent(name string) (Agent, bool) {
	if i := slices.IndexFunc(t.Agents, func(a Agent) bool { return a.Name == name }); i >= 0 {
		return t.Agents[i], true
	}
	return Agent{}, false
}

// live reports whether an agent runs, or is about to again.
func live(st supervisor.Status) bool { return st.State != lifecycle.Ended || !st.RestartAt.IsZero() }

// inParallel makes moves in parallel, each once those that it follows have ended. It is given those.
func inParallel(moves []*Change, follows func(m, other *Change) bool, do func(m *Change, before []*Change)) {
	for _, m := range moves {
		m.done = make(chan struct{})
	}
	var all sync.WaitGroup
	for _, m := range moves {
		all.Go(func() {
			defer close(m.done)
			var before []*Change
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

func startsAfter(m, other *Change) bool { return slices.Contains(m.agent.After, other.Name) }
