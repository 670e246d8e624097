package controller

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/podlease"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

const untethered = "the belay run or up --wait that started it was killed, or lost its link"

// tethers holds when each command with agents of its own last showed that it is alive. A closed connection shows
// nothing, since a live command dials again.
type tethers struct {
	mu      sync.Mutex
	renewed map[string]time.Time
}

func (t *tethers) renew(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.renewed == nil {
		t.renewed = map[string]time.Time{}
	}
	t.renewed[id] = time.Now()
}

func (t *tethers) last(id string) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.renewed[id]
}

func (t *tethers) sweep(lease time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.renewed, func(_ string, at time.Time) bool { return time.Since(at) > lease })
}

func (c *controller) renewTether(_ context.Context, id string) (none rpc.None, err error) {
	if err = spec.CheckName(id); err == nil {
		c.tethers.renew(id)
	}
	return none, err
}

// tetherOf returns the tether of a new run, or "".
func (c *controller) tetherOf(dir statedir.Run, placed api.PlacedRun) string {
	id := placed.Recipe.Pod.Tether
	if id == "" {
		return ""
	}
	last, _ := c.loadPlacement(dir.Agent().Run(dir.Generation() - 1)) // a first run has none
	switch {
	case !placed.First.Operator:
		return last.Tether
	case last.Recipe.Pod.Tether == id && !placed.First.Declared: // an operator's restart or send takes the agent over
		return ""
	}
	c.tethers.renew(id)
	return id
}

// stopWhenUntethered stops the run once its command has been silent for a lease. No command can reach the controller
// while that or the API server is away, so such a time does not count.
func (p *pod) stopWhenUntethered(ctx context.Context) {
	p.mu.Lock()
	id := p.placed.Tether
	p.mu.Unlock()
	if id == "" {
		return
	}
	c := p.c
	var reachable time.Time
	if c.tethers.last(id).IsZero() { // it has only spoken to an earlier controller
		reachable = c.started.Add(podlease.Handover)
	}
	for {
		if c.apiError.Get() != "" {
			reachable = time.Now().Add(podlease.Handover)
		}
		left := c.Cluster.Lease - min(time.Since(c.tethers.last(id)), time.Since(reachable))
		if left <= 0 {
			break
		}
		if !wait.Sleep(ctx, min(left, podlease.Terms(c.Cluster.Lease).RenewEvery())) {
			return
		}
	}
	// This fails only if the run is over by now.
	_, _ = c.Runner.Stop(ctx, api.StopParams{Target: p.run.Target(), Grace: lifecycle.DefaultGrace, Why: untethered})
}
