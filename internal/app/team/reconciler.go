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

// A Reconciler makes the running agents match a Team.
type Reconciler struct {
	Team
	// Place returns the client for the host on which an agent runs. It returns the same client for the same host,
	// and the caller's own client for the zero Agent.
	Place func(Agent) *supervisor.Client
	// Progress is called for each Change when it ends. The calls never overlap.
	Progress func(*Change)

	// FailFast means that no agent waits for those that it needs once any agent has failed.
	FailFast bool
	// Until names agents. Once they have all ended, no agent waits for those that it needs.
	Until []string

	// HostList is set by LoadHosts.
	HostList HostList

	// consent is the acceptance ID that the new hosts need.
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

// A Change is what will be done to one agent, and afterwards the result.
type Change struct {
	// Name is the agent's name, or the name of a host that could not be asked for its agents.
	Name string `json:"name"`
	Host string `json:"host,omitempty"`
	supervisor.Plan
	// Status is the agent once the change has been made.
	Status *supervisor.Status `json:"status,omitempty"`
	// Worktree is the worktree that was removed. If Kept is set, it was not removed, and Kept says why.
	Worktree string `json:"worktree,omitempty"`
	Kept     string `json:"kept,omitempty"`
	// Skipped means that the agent was not started, because of another's failure. Err says whose.
	Skipped bool  `json:"skipped,omitempty"`
	Err     error `json:"-"`

	agent  Agent
	client *supervisor.Client
	done   chan struct{}
	// finish is set if something waits for the end of the agent's work.
	finish *finish
}

func (r *Reconciler) report(c *Change) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.Progress(c)
}

// places lists the clients for this machine, if the team may run on it, and for each of its hosts.
func (r *Reconciler) places() (all []*supervisor.Client) {
	if runtime.GOOS == "linux" || len(r.HostList.Hosts) == 0 {
		all = append(all, r.Place(Agent{}))
	}
	for _, host := range r.HostList.Hosts {
		all = append(all, r.Place(Agent{Host: host}))
	}
	return all
}

// survey returns what runs on each host, and a failed change for each host that does not answer.
func (r *Reconciler) survey(ctx context.Context) (map[*supervisor.Client]supervisor.Overview, []*Change, error) {
	all := map[*supervisor.Client]supervisor.Overview{}
	var asked []*Change
	for _, host := range r.HostList.Hosts {
		asked = append(asked, &Change{Name: host, Host: host, client: r.Place(Agent{Host: host})})
	}
	var mu sync.Mutex
	inParallel(asked, nil, func(c *Change, _ []*Change) {
		o, err := c.client.Survey(ctx)
		if err != nil && !slices.ContainsFunc(r.Agents, func(a Agent) bool { return a.Host == c.Host }) {
			err = hint.With(err, "the team has run there; if that host is gone for good, take it out of %s",
				r.HostList.dir.Spread(r.Path))
		}
		mu.Lock()
		defer mu.Unlock()
		all[c.client] = o
		c.Err = err
	})
	here, err := r.surveyHere(ctx)
	all[r.Place(Agent{})] = here
	return all, slices.DeleteFunc(asked, func(c *Change) bool { return c.Err == nil }), err
}

// stops returns a change that stops each run of the team for which wanted is true.
func (r *Reconciler) stops(
	now map[*supervisor.Client]supervisor.Overview, wanted func(*supervisor.Client, supervisor.Status) bool,
) (changes []*Change) {
	for _, client := range r.places() {
		for _, st := range now[client].Agents {
			if st.Team == r.Path && wanted(client, st) {
				a, _ := r.agent(st.Name)
				changes = append(changes, &Change{
					Name:   st.Name,
					Host:   client.Host(),
					Plan:   supervisor.Plan{Step: Stop, Generation: st.Generation},
					agent:  a,
					client: client,
				})
			}
		}
	}
	return changes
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

// live reports whether an agent is running, or is about to be restarted.
func live(st supervisor.Status) bool { return st.State != lifecycle.Ended || !st.RestartAt.IsZero() }

// inParallel calls do for all changes at once, except that each waits for the changes that it follows.
// do is given those earlier changes.
func inParallel(changes []*Change, follows func(c, other *Change) bool, do func(c *Change, before []*Change)) {
	for _, c := range changes {
		c.done = make(chan struct{})
	}
	var all sync.WaitGroup
	for _, c := range changes {
		all.Go(func() {
			defer close(c.done)
			var before []*Change
			for _, other := range changes {
				if follows != nil && follows(c, other) {
					<-other.done
					before = append(before, other)
				}
			}
			do(c, before)
		})
	}
	all.Wait()
}

func startsAfter(c, other *Change) bool {
	return slices.Contains(c.agent.After, other.Name) || slices.Contains(c.agent.Needs, other.Name)
}
