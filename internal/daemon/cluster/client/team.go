package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// Plan implements service.Teams. A pod's policy is fixed, so any difference replaces the agent.
func (s *Service) Plan(ctx context.Context, r api.PlanRequest) (api.Plan, error) {
	l, err := resolve.ForPod(resolve.Spec(r.Spec), s.dir)
	if err != nil {
		return api.Plan{}, err
	}
	plan := api.Plan{Step: api.StepStart, Grant: l.Digest(), Wider: l.NeedingConsent()}
	if len(plan.Wider) > 0 {
		plan.Accept = spec.AcceptanceID(plan.Wider)
	}
	want, err := s.vet(ctx, l)
	i := slices.IndexFunc(r.Now.Agents, func(st run.Status) bool { return st.Name == r.Spec.Name })
	if err != nil || i < 0 {
		return plan, err
	}
	st := r.Now.Agents[i]
	plan.Generation = st.Generation
	ended := st.State == lifecycle.Ended
	switch signal := st.StoppedBy(); {
	case signal != "":
		return api.Plan{Step: api.StepLeave, Generation: st.Generation, Why: []string{string(signal)}}, nil
	case st.Team != want.Origin.Team && (!ended || !st.RestartAt.IsZero()):
		return plan, api.NameInUseError(st)
	case ended:
		return plan, nil
	}
	plan.Step = api.StepKeep
	if plan.Why, err = s.differences(ctx, l, want, st); len(plan.Why) > 0 {
		plan.Step = api.StepReplace
	}
	return plan, err
}

// differences names what keeps a live run from being the wanted one.
func (s *Service) differences(
	ctx context.Context, l resolve.PodLaunch, want spec.Resolved, st run.Status,
) ([]string, error) {
	last, err := service.Call(ctx, s.Connection, api.PodSettings, targetOf(st))
	if err != nil || last.Pod == nil {
		return nil, cmp.Or(err, errors.New("the controller does not say how it was started"))
	}
	want.Clone = l.Clone
	why := want.Differences(last)
	for _, change := range last.Policy.Diff(want.Policy) {
		why = append(why, change.String())
	}
	now, then := want.Pod.Request, last.Pod.Request
	for name, differs := range map[string]bool{
		"mcp":            !maps.EqualFunc(now.MCP, then.MCP, slices.Equal),
		"skills":         !slices.Equal(now.Skills, then.Skills),
		"pod template":   want.Pod.Template != last.Pod.Template,
		string(st.State): st.State == lifecycle.Stalled || st.State == lifecycle.Stopping,
	} {
		if differs {
			why = append(why, name)
		}
	}
	if len(why) > 0 || len(l.NeedingConsent()) > 0 { // no value leaves this machine without consent
		return slices.Sorted(slices.Values(why)), nil
	}
	keys, err := service.Call(ctx, s.Connection, api.NameKeys, l.Values)
	if keys != last.Pod.Keys {
		why = append(why, "env")
	}
	return why, err
}

// Apply implements service.Teams.
func (s *Service) Apply(ctx context.Context, r api.ApplyRequest) (run.Status, error) {
	current := api.Target{Name: r.Spec.Name}
	if r.Plan.Step == api.StepLeave {
		return s.statusOf(ctx, current)
	}
	l, err := resolve.ForPod(resolve.Spec(r.Spec), s.dir)
	if err != nil {
		return run.Status{}, err
	}
	if l.Digest() != r.Plan.Grant {
		return run.Status{}, hint.With(errors.New("its policy or its directory has changed in the meantime"), "try again")
	}
	if !r.Spec.Accept.Covers(r.Plan.Wider) {
		return run.Status{}, spec.ErrWider(r.Spec.Name, r.Plan.Wider)
	}
	if err := l.Remember(); err != nil {
		return run.Status{}, err
	}
	if r.Plan.Step == api.StepKeep {
		return s.statusOf(ctx, current)
	}
	settings, err := s.newShipment().send(ctx, l)
	if err == nil && r.Tied {
		settings.Pod.Tether, err = s.sharedTether(ctx)
	}
	if err != nil {
		return run.Status{}, err
	}
	if r.Plan.Step == api.StepReplace {
		planned := api.Target{Name: r.Spec.Name, Generation: r.Plan.Generation}
		// This fails if another run has taken the planned one's place. The controller then compares that run.
		if _, err := s.Stop(ctx, api.StopParams{Target: planned, Grace: lifecycle.DefaultGrace}); ctx.Err() != nil {
			return run.Status{}, cmp.Or(err, ctx.Err())
		}
	}
	return s.spawn(ctx, api.SpawnParams{Request: rand.Text(), Recipe: settings})
}

// AddWorktree implements service.Teams. Plan has refused an agent that wants one.
func (s *Service) AddWorktree(context.Context, spec.Request) error { return nil }

// RemoveWorktree implements service.Teams. An agent in a pod has none.
func (s *Service) RemoveWorktree(context.Context, api.Target) (api.WorktreeRemoval, error) {
	return api.WorktreeRemoval{}, nil
}
