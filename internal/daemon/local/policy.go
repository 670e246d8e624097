package local

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// Refusals returns the latest refusal of each connection that an agent's runs were refused, and that
// its current policy would still refuse.
func (s *Service) Refusals(ctx context.Context, t api.Target) ([]run.Refused, error) {
	st, err := s.statusOf(ctx, t)
	if err != nil {
		return nil, err
	}
	settings, err := s.currentSettings(targetOf(st))
	if err != nil {
		return nil, err
	}
	network := settings.Network(settings.Policy)
	network.Allow = slices.Concat(network.Allow, st.Allowed)
	all := []run.Refused{}
	err = runlog.History(s.dir.Agent(st.Name), st.Generation, func(e run.Event) {
		refused, ok := e.(*run.Refused)
		if !ok {
			return
		}
		if refused.Rule == "" || network.Allows(run.SplitRule(refused.Rule)) || lookedUpAndAllowed(refused, network) {
			return
		}
		all = slices.DeleteFunc(all, func(earlier run.Refused) bool { return earlier.Rule == refused.Rule })
		all = append(all, *refused)
	})
	return all, err
}

// lookedUpAndAllowed reports whether a refusal was of a name alone, which has been allowed on some port since.
func lookedUpAndAllowed(refused *run.Refused, network policies.Network) bool {
	return refused.Why == run.NameNotAllowed && egress.AllowsSomePort(network, refused.Rule)
}

// currentSettings returns a run's saved launch settings, with the policy that the run has now.
func (s *Service) currentSettings(t api.Target) (spec.Resolved, error) {
	dir := s.dir.Agent(t.Name).Run(t.Generation)
	settings, err := runlog.LoadRecipe(dir)
	facts, damage := runlog.Read(dir)
	settings.Policy = facts.PolicyOr(settings.Policy)
	return settings, errors.Join(err, damage)
}

// rebuild makes the launch settings of the next run. The client does this, because it has the operator's
// home and variables.
func (s *Service) rebuild(t api.Target, accept spec.Acceptance) (*spec.Resolved, *spec.Secrets, error) {
	settings, err := s.currentSettings(t)
	if err != nil {
		return nil, nil, err
	}
	accept = cmp.Or(accept, resolve.OperatorsEdit(settings, s.dir, settings.Policy))
	reread, err := resolve.Reread(settings, trust.Of(s.dir), settings.Policy, accept)
	if err != nil {
		return nil, nil, err
	}
	secrets, err := runlog.LoadSecrets(s.dir.Agent(t.Name))
	if err != nil {
		return nil, nil, err
	}
	acceptedEarlier, err := s.acceptedForRestart(t, settings.Policy)
	if err != nil {
		return nil, nil, err
	}
	settings, secrets, err = resolve.Rebuild(settings, reread.Policy, secrets, s.dir, accept != "" || acceptedEarlier)
	if err != nil {
		return nil, nil, err
	}
	if reread.Accepted {
		if err := resolve.RememberPolicy(settings, s.dir, reread.Policy); err != nil {
			return nil, nil, err
		}
	}
	return &settings, &secrets, nil
}

// acceptedForRestart reports whether the operator accepted the sandbox of this policy while the agent ran.
// Such a change takes effect only at a restart.
func (s *Service) acceptedForRestart(t api.Target, policy policies.Policy) (bool, error) {
	accepted := false
	err := runlog.History(s.dir.Agent(t.Name), t.Generation, func(e run.Event) {
		change, ok := e.(*run.PolicyChanged)
		if ok && change.Accepted && len(change.AtRestart) > 0 {
			accepted = accepted || len(spec.SandboxDiff(change.Policy.Sandbox, policy.Sandbox)) == 0
		}
	})
	return accepted, err
}
