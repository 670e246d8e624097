package keeper

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/limits"
	"github.com/belay/belay/policies"
)

// watchClocks ends the run at its time limits, as they stand at each moment.
func (k *keeper) watchClocks(ctx context.Context) {
	started := time.Now()
	var timers []*time.Timer
	disarm := func() {
		for _, t := range timers {
			t.Stop()
		}
		timers = nil
	}
	defer disarm()
	arm := func(after time.Duration, what string) {
		if after > 0 {
			why := fmt.Sprintf("it reached its %s of %s", what, policies.Duration{Duration: after})
			timer := time.AfterFunc(after-time.Since(started), func() { k.stop.atLimit(lifecycle.Timeout, why) })
			timers = append(timers, timer)
		}
	}
	k.policy.Follow(ctx, func(p policies.Policy) {
		disarm()
		arm(k.recipe.Timeout.Duration, "timeout")
		arm(p.Limits.Wall.Duration, "wall limit")
		k.observer.SetStallLimit(p.Limits.Stall.Duration)
	})
}

// stalledOut ends the run of an agent that has shown no life for its stall limit.
func (k *keeper) stalledOut(limit time.Duration) {
	k.stop.atLimit(lifecycle.StalledOut, fmt.Sprintf("it showed no life for %s", limit))
}

func treeLimits(p policies.Policy) limits.Limits {
	return limits.Limits{Memory: p.Limits.Memory.Bytes, Processes: p.Limits.Processes}
}

// applyLimits is called while the sandbox is still empty.
func (k *keeper) applyLimits() (err error) {
	k.guard, err = limits.Apply(k.created.PaneID, k.box.Tree.Init, treeLimits(k.policy.Get()))
	if err != nil {
		return err
	}
	k.phase = limited
	k.noteLimits()
	return nil
}

func (k *keeper) noteLimits() {
	now, was := k.guard.Report(), k.journal.Facts().Limits
	if now.Memory != was.Memory || now.Processes != was.Processes {
		k.journal.RecordOrLog(run.LimitsSet{LimitsReport: now})
	}
}

// watchLimits follows the policy, and ends a tree that is over a limit or cannot be held to one.
func (k *keeper) watchLimits(ctx context.Context) {
	for {
		p, changed := k.policy()
		if err := k.guard.Set(treeLimits(p)); err != nil {
			k.stop.order(stopOrder{reason: lifecycle.Killed, why: err.Error()})
			return
		}
		k.noteLimits()
		select {
		case <-ctx.Done():
			return
		case why := <-k.guard.Exceeded():
			k.stop.order(stopOrder{reason: lifecycle.Killed, why: why})
		case <-changed:
		}
	}
}
