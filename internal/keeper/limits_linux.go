package keeper

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/lifecycle"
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
		arm(p.Budget.SessionTime(), lifecycle.BudgetExhausted, "session budget")
		k.observer.update(func(time.Time) { k.observer.stall = p.Limits.Stall.Duration })
	})
}
