package local

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/policies"
)

// Survey returns the status of all agents. A supervisor that it starts stays only while agents need it.
func (s *Service) Survey(ctx context.Context) (api.Overview, error) {
	if _, err := s.Connect(ctx, true); err != nil && !errors.Is(err, rpc.ErrLost) {
		return api.Overview{}, err
	}
	return s.Status(ctx, api.Target{})
}

// Plan says what Apply would do, and changes nothing. An error means that the agent could not start.
func (s *Service) Plan(ctx context.Context, r api.PlanRequest) (api.Plan, error) {
	captured, secrets, err := resolve.Capture(resolve.Spec(r.Spec), s.dir)
	if err != nil {
		return api.Plan{}, err
	}
	plan := api.Plan{Step: api.StepStart}
	if st, exists := findAgent(r.Now, r.Spec.Name); exists {
		plan, err = s.compare(captured.Resolved, secrets, st)
		if err != nil || plan.Step == api.StepLeave {
			return plan, err
		}
	}
	plan.Grant = captured.Digest()
	plan.Wider = captured.NeedingConsent()
	plan.Accept = acceptanceOf(plan.Wider)
	if plan.Step == api.StepUpdate && r.Spec.Rules != nil { // a live run takes changes only from a file
		plan.Step = api.StepReplace
	}
	var checks []run.Check
	switch plan.Step {
	case api.StepStart:
		checks, err = s.cheapChecks(ctx, captured.Resolved, secrets)
	case api.StepReplace: // make the costly checks too, before a working agent is ended
		checks, err = s.Ready(ctx, r.Spec)
	}
	return plan, errors.Join(err, preflight.Err(checks))
}

// acceptanceOf returns the value that consents to these changes, or "" if there are none.
func acceptanceOf(wider []policies.Change) spec.Acceptance {
	if len(wider) == 0 {
		return ""
	}
	return spec.AcceptanceID(wider)
}

// compare chooses the step that takes an existing agent to the wanted settings.
func (s *Service) compare(want spec.Resolved, secrets spec.Secrets, st run.Status) (api.Plan, error) {
	plan := api.Plan{Step: api.StepStart, Generation: st.Generation}
	if signal := st.StoppedBy(); signal != "" {
		plan.Step = api.StepLeave
		plan.Why = []string{string(signal)}
		return plan, nil
	}
	if st.Team != want.Origin.Team && isActive(st) {
		return plan, api.NameInUseError(st)
	}
	last, err := s.currentSettings(targetOf(st))
	if last.Name == "" {
		err = fmt.Errorf("cannot tell what it was allowed when it last ran: %w", err)
		return plan, hint.With(err, "stop it, and forget it with belay rm %s", st.Name)
	}
	if st.State == lifecycle.Ended {
		return plan, nil
	}

	plan.Why = want.Differences(last)
	if s.variablesDiffer(st.Name, want.Asked.Env, secrets) && !slices.Contains(plan.Why, "env") {
		plan.Why = append(plan.Why, "env")
	}
	if st.State == lifecycle.Stalled || st.State == lifecycle.Stopping {
		plan.Why = append(plan.Why, string(st.State))
	}
	if len(plan.Why) > 0 {
		plan.Step = api.StepReplace
		return plan, nil
	}

	plan.Step = api.StepKeep
	for _, change := range last.Policy.Diff(want.Policy) {
		plan.Step = api.StepUpdate
		plan.Why = append(plan.Why, change.String())
	}
	return plan, nil
}

// variablesDiffer reports whether any of the named variables had another value at the agent's last launch.
func (s *Service) variablesDiffer(agent string, names []string, secrets spec.Secrets) bool {
	saved, _ := runlog.LoadSecrets(s.dir.Agent(agent))
	now := secrets.All()
	before := saved.All()
	return slices.ContainsFunc(names, func(name string) bool {
		return now[name] != before[name] || secrets.Credentials[name] != saved.Credentials[name]
	})
}
