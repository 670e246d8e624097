package controller

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/daemon/runner"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// placementVersion is the format of a placement.
const placementVersion = 1

var podSubstrate = spec.Substrate{Name: "builtin"}

// A placement is the controller's own record of a run. The pod cannot write it.
type placement struct {
	Version int `json:"version"`
	api.PlacedRun
	PlacedAt time.Time     `json:"placed_at"`
	Pod      string        `json:"pod"`
	Lease    time.Duration `json:"lease_ns"`
	// Tether is that of the recipe, unless an operator has started the agent again.
	Tether string `json:"tether,omitempty"`
	// Holder stands for the one process that may run the agent, once that has asked.
	Holder string `json:"holder,omitempty"`
	UID    string `json:"uid,omitempty"`
	Node   string `json:"node,omitempty"`
	// Trouble and Why are what was last wrong with the pod.
	Trouble string `json:"trouble,omitempty"`
	Why     string `json:"why,omitempty"`
	// Removed means that Kubernetes has agreed to delete the pod and its ticket.
	Removed bool `json:"removed,omitempty"`
}

// save outlasts a power cut, since a holder that was forgotten could be given a twin.
func (p placement) save(dir statedir.Run) error {
	text, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return atomicfile.WriteDurably(dir.Placement(), text)
}

// loadPlacement returns, with an error, a placement of a run that no pod can take, and whose lease is waited out.
func (c *controller) loadPlacement(dir statedir.Run) (p placement, err error) {
	err = atomicfile.ReadJSON(dir.Placement(), &p)
	if err == nil && (p.Version != placementVersion || p.Recipe.Pod == nil) {
		err = fmt.Errorf("%s is not a placement of version %d", dir.Placement(), placementVersion)
	}
	if err != nil {
		p = placement{Pod: podName(dir), Lease: c.Cluster.Lease, Holder: rand.Text(), PlacedAt: time.Now()}
		p.Recipe.Pod = &spec.Pod{}
		p.First = run.Created{Name: dir.Agent().Name(), Generation: dir.Generation(), PaneID: runner.NewRunID(dir)}
	}
	return p, err
}

// podName returns a name that no pod has had.
func podName(dir statedir.Run) string {
	agent := strings.ReplaceAll(dir.Agent().Name(), "_", "-")
	return strings.ToLower(fmt.Sprintf("belay-%.32s-%d-%.10s", agent, dir.Generation(), rand.Text()))
}

// Place implements runner.Pods.
func (c *controller) Place(dir statedir.Run, placed api.PlacedRun) (run.Facts, error) {
	p := placement{
		Version: placementVersion, PlacedRun: placed, PlacedAt: time.Now().UTC(), Pod: podName(dir), Lease: c.Cluster.Lease,
	}
	recipe := p.Recipe
	first := &p.First
	first.Name, first.Generation, first.PaneID = dir.Agent().Name(), dir.Generation(), runner.NewRunID(dir)
	first.Host = "k8s://" + c.Cluster.Namespace
	first.Substrate = c.substrate
	first.Harness = recipe.Harness.Name
	first.Dir = recipe.View.Dir
	first.Role = cmp.Or(recipe.Seat.Role, spec.DefaultRole(first.Name))
	first.Private = recipe.Policy.Export.Private
	first.Team, first.Manager = recipe.Origin.Team, recipe.Origin.Manager
	if first.Owner.PID != 0 || first.Tether.PID != 0 {
		return run.Facts{}, errors.New("a pod cannot be tied to a process on another machine")
	}
	if _, err := c.describePod(p); err != nil {
		return run.Facts{}, err
	}
	p.Tether = c.tetherOf(dir, placed)
	if err := c.continueWork(dir, &p.Recipe); err != nil {
		return run.Facts{}, err
	}
	if !keptBy(dir.Agent().Run(dir.Generation() - 1)) { // its conversation was lost with its pod
		first.Resume = ""
	}
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return run.Facts{}, err
	}
	return p.firstFacts(), p.save(dir)
}

// continueWork starts the clone from the work of the agent's earlier runs, since their clones went with their pods.
func (c *controller) continueWork(dir statedir.Run, recipe *spec.Resolved) error {
	if recipe.Clone == nil || dir.Generation() == 1 {
		return nil
	}
	last, err := work.Latest(dir.Agent())
	if err != nil || last.Commit == "" {
		return err
	}
	if !c.projects.has(c.Life.Context(), recipe.Pod.Project, last.Commit) {
		return hint.With(errors.New("its earlier work is of another project"), "choose another name, or first use belay rm")
	}
	clone := *recipe.Clone
	clone.Commit = last.Base
	clone.From = []string{last.Commit}
	recipe.Clone = &clone
	return nil
}

func (p placement) firstFacts() (f run.Facts) {
	_ = f.Add(p.First, p.PlacedAt) // a first event always applies
	return f
}

func (c *controller) describePod(p placement) (kubeapi.Pod, error) {
	return podspec.Agent(c.Cluster, podspec.Run{
		Name: p.Pod, Agent: p.First.Name, RunID: p.First.PaneID, Generation: p.First.Generation,
		KeysSecret: p.Recipe.Pod.Keys, Policy: p.Recipe.Policy, Template: []byte(p.Recipe.Pod.Template),
	})
}

// Load implements runner.Pods.
func (c *controller) Load(dir statedir.Run) (spec.Resolved, run.Facts, error) {
	p, err := c.loadPlacement(dir)
	f, damage := runlog.Read(dir)
	if f.Events == 0 {
		f = p.firstFacts()
	}
	f.Created = p.First
	return p.Recipe, f, errors.Join(err, damage)
}
