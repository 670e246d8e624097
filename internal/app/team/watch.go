package team

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// A Goal says when a team is done.
type Goal struct {
	// Until names agents. The team is done when they have all ended.
	Until []string
	// Settle applies if Until is empty. The team is done when all agents have been idle or ended for this long.
	Settle time.Duration
	// KeepGoing means that a failure ends only the work that depends on it.
	KeepGoing bool
}

// Check refuses a goal that the team could never reach.
func (g Goal) Check(t Team) error {
	for _, name := range g.Until {
		if _, known := t.agent(name); !known {
			return hint.With(fmt.Errorf("there is no agent %.64q in %s", name, t.Path), "--until takes the name of one")
		}
	}
	return nil
}

// Watch returns when some of the team's agents are done, with those that did not do well. Unless the goal is to keep
// going, it returns early with the first agent that fails permanently or is blocked at a dialog.
func (r *Reconciler) Watch(ctx context.Context, g Goal, members []Agent) (culprits []supervisor.Status, err error) {
	type news struct {
		client *supervisor.Client
		supervisor.Overview
	}
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	changes := make(chan news)
	for _, client := range r.places() {
		watchers.Go(func() {
			for o, err := range client.Changes(ctx) {
				if err != nil {
					cancel(err)
					return
				}
				select {
				case changes <- news{client, o}:
				case <-ctx.Done():
				}
			}
			cancel(errors.New("belay was shut down"))
		})
	}
	agents := make([]supervisor.Status, len(members))
	for i, a := range members {
		agents[i].Name = a.Name
	}
	awaited := func(st supervisor.Status) bool {
		return live(st) && !failed(st) && (g.Until == nil || slices.Contains(g.Until, st.Name))
	}
	working := func(st supervisor.Status) bool { return busy(st) && !failed(st) }
	those := func(is func(supervisor.Status) bool) []supervisor.Status {
		return slices.DeleteFunc(slices.Clone(agents), func(st supervisor.Status) bool { return !is(st) })
	}
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-settled:
			return those(unfinished), nil
		case n := <-changes:
			for i, a := range members {
				if r.Place(a) != n.client {
					continue
				}
				at := slices.IndexFunc(n.Agents, func(st supervisor.Status) bool { return st.Name == a.Name })
				if at < 0 {
					return nil, fmt.Errorf("%s has been removed", a.Name)
				}
				if !n.Agents[at].Since.Equal(agents[i].Since) {
					settled = nil
				}
				agents[i] = n.Agents[at]
			}
		}
		switch {
		case !g.KeepGoing && slices.ContainsFunc(agents, failed):
			return those(failed)[:1], nil
		case !slices.ContainsFunc(agents, awaited):
			return those(unfinished), nil
		case g.Until != nil || slices.ContainsFunc(agents, working):
			settled = nil
		case settled == nil:
			settled = time.After(g.Settle)
		}
	}
}

// failed reports whether an agent has failed in a way that waiting cannot fix. Another prompt may fix a failed turn,
// unless the key is bad. A stop by the operator may be the first half of a restart.
func failed(st supervisor.Status) bool {
	if live(st) {
		return st.State == lifecycle.Blocked || st.Detail == run.BadKey
	}
	return st.EndReason != lifecycle.Stopped && st.Judge().Bad()
}

// busy reports whether an agent may be working, or has a turn that its keeper has not closed.
// Silence counts as idle only after a prompt, because a program that was given no prompt may work silently.
func busy(st supervisor.Status) bool {
	resting := st.State == lifecycle.Idle && st.HasFinished(st.Turn.Latest())
	return live(st) && (!resting || st.Inferred && st.Prompt == nil)
}

// unfinished reports whether an agent did badly, or is a program with no turn that was stopped before it exited.
func unfinished(st supervisor.Status) bool {
	return st.RestartAt.IsZero() && st.Judge().Bad() || st.EndReason == lifecycle.Stopped && st.Turn == nil
}

// Screen returns an agent's screen.
func (r *Reconciler) Screen(ctx context.Context, name string) (adapters.Screen, error) {
	a, _ := r.agent(name)
	return r.Place(a).Read(ctx, supervisor.Target{Name: name})
}
