package local

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/rekey"
	"github.com/belay/belay/policies"
)

// Apply carries out a Plan. It refuses extra access that the Spec does not accept, and files that have
// changed since the Plan was made.
func (s *Service) Apply(ctx context.Context, r api.ApplyRequest) (run.Status, error) {
	name := r.Spec.Name
	if r.Plan.Step == api.StepLeave {
		return s.statusOf(ctx, api.Target{Name: name})
	}
	settings, secrets, err := s.confirmPlan(r.Spec, r.Plan)
	if err != nil {
		return run.Status{}, err
	}
	planned := api.Target{Name: name, Generation: r.Plan.Generation}
	switch r.Plan.Step {
	case api.StepKeep:
		return s.statusOf(ctx, api.Target{Name: name})
	case api.StepUpdate:
		// The plan has the consent that it needs. The keeper accepts only this exact difference.
		last, _ := s.currentSettings(planned)
		accept := acceptanceOf(last.Policy.Wider(settings.Policy))
		return s.Review(ctx, api.ReviewParams{Target: planned, Accept: accept})
	}

	if err := rekey.Adopt(s.dir); err != nil {
		return run.Status{}, err
	}
	params := api.SpawnParams{
		Request: rand.Text(), Recipe: settings, Secrets: secrets, Accept: r.Plan.Accept, Consented: true,
	}
	if r.Tied {
		params.Tether, err = proc.Self()
		if err != nil {
			return run.Status{}, err
		}
	}
	if r.Plan.Step == api.StepReplace {
		// This fails if another run has taken the planned one's place. The supervisor then compares that run.
		_, err := s.Stop(ctx, api.StopParams{Target: planned, Grace: lifecycle.DefaultGrace})
		if err != nil && ctx.Err() != nil {
			return run.Status{}, err
		}
	}
	return s.callSpawn(ctx, params)
}

// confirmPlan resolves a Spec again, checks that it grants only what was planned and accepted, and
// records the operator's consent.
func (s *Service) confirmPlan(agent spec.Request, plan api.Plan) (spec.Resolved, spec.Secrets, error) {
	fail := func(err error) (spec.Resolved, spec.Secrets, error) { return spec.Resolved{}, spec.Secrets{}, err }
	if !agent.Accept.Covers(plan.Wider) {
		return fail(spec.ErrWider(agent.Name, plan.Wider))
	}
	captured, secrets, err := resolve.Capture(resolve.Spec(agent), s.dir)
	if err != nil {
		return fail(err)
	}
	starting := plan.Step != api.StepKeep && plan.Step != api.StepUpdate
	lacksWorktree := starting && captured.Worktree != nil && !git.Worktree(*captured.Worktree).Exists()
	if captured.Digest() != plan.Grant || lacksWorktree {
		return fail(hint.With(errors.New("its policy or its directory has changed in the meantime"), "try again"))
	}
	unplanned := func(c policies.Change) bool { return !slices.Contains(plan.Wider, c) }
	if starting && slices.ContainsFunc(captured.NeedingConsentInCheckout(), unplanned) {
		if growth := captured.NeedingConsent(); !agent.Accept.Covers(growth) {
			return fail(spec.ErrWider(agent.Name, growth))
		}
	}
	if err := captured.Remember(); err != nil {
		return fail(err)
	}
	return captured.Resolved, secrets, nil
}
