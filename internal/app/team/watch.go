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
	// Until names the agents whose end is the team's.
	Until []string
	// Settle is how long, with no Until, all must have ended or be at rest.
	Settle time.Duration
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

// Watch returns when the team is done, or at once with the first agent that fails
// for good or meets a dialog. Of a team that is done it returns any that did not do well.
func (c *Reconciler) Watch(ctx context.Context, g Goal) (culprit *supervisor.Status, err error) {
	type news struct {
		client *supervisor.Client
		supervisor.Overview
	}
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	changes := make(chan news)
	for _, client := range c.places() {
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
	agents := make([]supervisor.Status, len(c.Agents))
	for i, a := range c.Agents {
		agents[i].Name = a.Name
	}
	awaited := func(st supervisor.Status) bool {
		return live(st) && (g.Until == nil || slices.Contains(g.Until, st.Name))
	}
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-settled:
			return first(agents, unfinished), nil
		case n := <-changes:
			for i, a := range c.Agents {
				if c.Place(a) != n.client {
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
		case first(agents, failed) != nil:
			return first(agents, failed), nil
		case first(agents, awaited) == nil:
			return first(agents, unfinished), nil
		case g.Until != nil || first(agents, busy) != nil:
			settled = nil
		case settled == nil:
			settled = time.After(g.Settle)
		}
	}
}

func first(agents []supervisor.Status, is func(supervisor.Status) bool) *supervisor.Status {
	if i := slices.IndexFunc(agents, is); i >= 0 {
		return &agents[i]
	}
	return nil
}

// failed is an agent that no waiting will mend. Another prompt may mend a turn that failed, unless
// the key is bad, and an operator's stop may be the first half of a restart.
func failed(st supervisor.Status) bool {
	if live(st) {
		return st.State == lifecycle.Blocked || st.Detail == run.BadKey
	}
	return st.EndReason != lifecycle.Stopped && st.Judge().Bad()
}

// busy takes silence for rest only after a prompt: a program that was given none may be silent at its work.
func busy(st supervisor.Status) bool {
	return live(st) && (st.State != lifecycle.Idle || st.Inferred && st.Prompt == nil)
}

// unfinished is an agent that did not do well, or a program with no turn that someone stopped before it exited.
func unfinished(st supervisor.Status) bool {
	return st.RestartAt.IsZero() && st.Judge().Bad() || st.EndReason == lifecycle.Stopped && st.Turn == nil
}

// Screen returns an agent's.
func (c *Reconciler) Screen(ctx context.Context, name string) (adapters.Screen, error) {
	a, _ := c.agent(name)
	return c.Place(a).Read(ctx, supervisor.Target{Name: name})
}
