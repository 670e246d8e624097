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

// limitGrace is short, so that a limit is not overrun by much.
const limitGrace = 2 * time.Second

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
	arm := func(after time.Duration, reason lifecycle.Reason, what string) {
		if after > 0 {
			order := stopOrder{reason: reason, why: fmt.Sprintf("it reached its %s of %s", what, policies.Duration{Duration: after}), grace: limitGrace}
			timers = append(timers, time.AfterFunc(after-time.Since(started), func() { k.stop.order(order) }))
		}
	}
	k.rules.follow(ctx, func(p policies.Policy) {
		disarm()
		arm(k.recipe.Timeout.Duration, lifecycle.Timeout, "timeout")
		arm(p.Limits.Wall.Duration, lifecycle.Timeout, "wall limit")
		k.observer.update(func(time.Time) { k.observer.stall = p.Limits.Stall.Duration })
	})
}

func treeLimits(p policies.Policy) limits.Limits {
	return limits.Limits{Memory: p.Limits.Memory.Bytes, Processes: p.Limits.Processes}
}

// applyLimits is called while the sandbox is still empty.
func (k *keeper) applyLimits() (err error) {
	p, _ := k.rules.current()
	if k.guard, err = limits.Apply(k.created.PaneID, k.box.Tree.Init, treeLimits(p)); err != nil {
		return err
	}
	k.noteLimits()
	return nil
}

func (k *keeper) noteLimits() {
	if now, was := k.guard.Report(), k.journal.Facts().Limits; now.Memory != was.Memory || now.Processes != was.Processes {
		k.journal.Note(run.Limited{LimitsReport: now})
	}
}

// watchLimits follows the policy, and ends a tree that is over a limit or cannot be held to one.
func (k *keeper) watchLimits(ctx context.Context) {
	for {
		p, changed := k.rules.current()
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
