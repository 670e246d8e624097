package keeper

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/policies"
)

// watchInbox polls for the running agent, which is also how a stop signal is seen.
func (k *keeper) watchInbox(ctx context.Context, services *sync.WaitGroup) {
	b := k.broker
	services.Go(func() { k.poll(ctx) })
	services.Go(func() { k.watchOutage(ctx) })
	// A foreground run with a prompt ends with that turn, and would not act on another.
	if oneTurn := k.created.Owner.PID != 0 && k.recipe.Prompt != ""; !k.observer.blind && !oneTurn {
		services.Go(func() { b.Inbox.Wake(ctx, sleeper{k.queue}, k.recipe.Harness.Generic) })
	}
}

// poll lets this machine's own hub hold a quiet inbox's polls for long, but not under
// a hub_outage limit, which needs to know soon of a hub that hangs.
func (k *keeper) poll(ctx context.Context) {
	if p, _ := k.rules.current(); k.recipe.Identity == "" && p.Limits.HubOutage.Duration == 0 {
		pace := k.presence.hub.pace()
		pace.Lull = olimpyx.LongestHold
		unlimited, limited := context.WithCancel(ctx)
		defer limited()
		k.tasks.Go(func() {
			k.rules.follow(unlimited, func(p policies.Policy) {
				if p.Limits.HubOutage.Duration > 0 {
					limited()
				}
			})
		})
		k.broker.Inbox.Watch(unlimited, pace, k.presence.outage.polling)
		if unlimited.Err() == nil {
			return // access is lost
		}
	}
	k.broker.Inbox.Watch(ctx, k.presence.hub.pace(), k.presence.outage.polling)
}
