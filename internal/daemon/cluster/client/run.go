package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// Run implements service.Agents. The end of ctx stops the agent, and so does the death of the caller, a lease later.
func (s *Service) Run(ctx context.Context, agent spec.Request, f service.Foreground) (run.Status, error) {
	if agent.Restart != "" && agent.Restart != string(lifecycle.Never) {
		err := errors.New("cannot follow an agent through its restarts in a cluster")
		return run.Status{}, hint.With(err, "use belay spawn --restart, or --attempts with a check")
	}
	unnamed := agent.Name == ""
	if unnamed {
		agent.Name = "run-" + strings.ToLower(rand.Text()[:6])
	}
	settings, err := s.prepare(ctx, agent)
	if err != nil {
		return run.Status{}, err
	}
	info, err := s.describe(ctx)
	if err != nil {
		return run.Status{}, err
	}
	tether := s.newTether(ctx, info.Lease)
	defer tether.release()
	settings.Unnamed, settings.Pod.Tether = unnamed, tether.id

	// A cancelled run is still followed to its end, so the calls outlive ctx.
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var viewer sync.WaitGroup
	defer viewer.Wait()
	defer cancel()
	st, err := s.spawn(calls, api.SpawnParams{Request: rand.Text(), Recipe: settings, NoWait: true})
	if err != nil {
		return st, err
	}
	target := targetOf(st)
	defer context.AfterFunc(ctx, func() {
		why := context.Cause(ctx).Error()
		_, _ = s.Stop(calls, api.StopParams{Target: target, Grace: lifecycle.DefaultGrace, Why: why}) // Wait says how
	})()
	if f.Attach {
		viewer.Go(func() { s.view(calls, target, f) })
	}
	if f.Follow != nil {
		f.Follow(st)
	}
	st, err = s.Wait(calls, api.WaitParams{Target: target, Until: []lifecycle.State{lifecycle.Ended}})
	st.Foreground = true // so a command that someone has stopped does not count as done
	return st, err
}

// view shows a run's pane from when its agent has booted.
func (s *Service) view(ctx context.Context, t api.Target, f service.Foreground) {
	started := slices.DeleteFunc(slices.Clone(lifecycle.States), func(state lifecycle.State) bool {
		return state == lifecycle.Starting
	})
	if _, err := s.Service.Wait(ctx, api.WaitParams{Target: t, Until: started}); err != nil {
		return
	}
	err := s.Attach(ctx, t, adapters.Terminal{In: f.Stdin, Out: f.Stdout})
	if st, _ := s.statusOf(ctx, t); !st.State.Booted() {
		return
	}
	if err != nil {
		fmt.Fprintln(f.Stderr, "belay:", err)
	}
	if f.Detached != nil {
		f.Detached()
	}
}
