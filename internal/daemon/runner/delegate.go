package runner

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/policies"
)

const (
	// maxLiveDelegates is how many live agents a manager may have started.
	maxLiveDelegates = 16
	// maxDelegates is how many it may have started that have not been removed.
	maxDelegates = 100
)

// Delegate starts an agent for a manager with this policy. The agent cannot outlive the manager's run.
// Unlike an operator's start, it overrides no stop from the hub, and does not renew the name's token budget.
func (rn *Runner) Delegate(
	ctx context.Context, manager *runs.Run, policy policies.Policy, p api.DelegateParams,
) (run.Status, error) {
	own := manager.Recipe
	recipe, secrets, err := rn.resolveDelegate(manager, policy, p.Order)
	if err != nil {
		return run.Status{}, err
	}
	hasMemory, err := rn.Hub.Remembers(ctx, recipe.Name)
	if err != nil {
		return run.Status{}, err
	}
	q := launchRequest{
		recipe:  recipe,
		secrets: &secrets,
		created: run.Created{Request: own.Name + ":" + p.Request, Tether: manager.Facts().Keeper},
	}
	unlock := rn.delegating.Lock(manager)
	r, err := rn.launchNext(recipe.Name, q.created.Request, func(last *runs.Run) (launchRequest, error) {
		if err := rn.checkNotAnItem(recipe.Name); err != nil {
			return q, err
		}
		if err := checkDelegateName(own.Name, recipe.Name, last, hasMemory); err != nil {
			return q, err
		}
		if last != nil {
			q.created.CarrySpending(last.Facts())
		}
		return q, checkQuota(own.Name, rn.Runs.States(), last == nil)
	})
	unlock()
	if err != nil {
		return run.Status{}, err
	}
	return rn.awaitBoot(ctx, r, false)
}

func (rn *Runner) resolveDelegate(
	manager *runs.Run, policy policies.Policy, order spec.DelegateRequest,
) (spec.Resolved, spec.Secrets, error) {
	secrets, err := runlog.LoadSecrets(manager.Dir.Agent())
	if err != nil {
		return spec.Resolved{}, secrets, err
	}
	own := manager.Recipe
	own.Policy = policy
	return resolve.Delegate(own, order, secrets, rn.Dir)
}

// DelegatedItem returns the launch settings of an item that a manager with this policy asks for.
func (rn *Runner) DelegatedItem(
	ctx context.Context, manager *runs.Run, policy policies.Policy, order spec.DelegateRequest,
) (spec.Resolved, spec.Secrets, error) {
	order.Clone = true
	recipe, secrets, err := rn.resolveDelegate(manager, policy, order)
	if err != nil {
		return recipe, secrets, err
	}
	hasMemory, err := rn.Hub.Remembers(ctx, recipe.Name)
	if err != nil {
		return recipe, secrets, err
	}
	return recipe, secrets, checkDelegateName(manager.Name(), recipe.Name, nil, hasMemory)
}

// checkDelegateName allows a manager a name that nobody has used, or that of an ended agent which it started.
func checkDelegateName(manager, name string, last *runs.Run, hasMemory bool) error {
	taken := hasMemory
	if last != nil {
		taken = !last.State().CleanedUp() || last.Recipe.Origin.Manager != manager
	}
	if taken {
		return hint.With(api.ErrInUse.Errorf("the name %s is taken", name), "choose another")
	}
	if last != nil && last.Facts().StoppedBy() != "" {
		return fmt.Errorf("the hub has stopped %s, and only the operator can bring it back", name)
	}
	return nil
}

// checkQuota refuses a manager more agents than it may have.
func checkQuota(manager string, all []runs.State, newName bool) error {
	var started, live int
	for _, state := range all {
		if state.Run.Recipe.Origin.Manager != manager {
			continue
		}
		started++
		if state.Phase != runs.Done {
			live++
		}
	}
	switch {
	case newName && started >= maxDelegates:
		err := fmt.Errorf("you have started %d agents, which is the limit", started)
		return hint.With(err, "use the name of one that has ended")
	case live >= maxLiveDelegates:
		err := fmt.Errorf("%d agents of yours are live, which is the limit", maxLiveDelegates)
		return hint.With(err, "stop one first")
	}
	return nil
}
