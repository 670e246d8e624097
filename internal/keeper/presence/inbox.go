package presence

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/hub/inbox"
	"github.com/belay/belay/internal/keeper/rules"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/policies"
)

// WatchInbox polls the agent's inbox, which is also how a stop signal is seen, until ctx is done or access is lost.
//
// The hub that the supervisor serves may hold the polls of a quiet inbox for long. It may not
// under a hub_outage limit, since a hub that hangs must then be noticed soon.
func (p *Presence) WatchInbox(ctx context.Context, in *inbox.Inbox, policy rules.Source) {
	if p.ownIdentity && policy.Get().Limits.HubOutage.Duration == 0 {
		accessLost := p.watchUntilLimited(ctx, in, policy)
		if accessLost {
			return
		}
	}
	in.Watch(ctx, p.hub.pace(), p.outage.polling)
}

// watchUntilLimited makes long polls until the policy gets a hub_outage limit.
func (p *Presence) watchUntilLimited(ctx context.Context, in *inbox.Inbox, policy rules.Source) (accessLost bool) {
	var following sync.WaitGroup
	defer following.Wait()
	unlimited, limited := context.WithCancel(ctx)
	defer limited()
	following.Go(func() {
		policy.Follow(unlimited, func(current policies.Policy) {
			if current.Limits.HubOutage.Duration > 0 {
				limited()
			}
		})
	})
	pace := p.hub.pace()
	pace.IdleHold = olimpyx.LongestHold
	in.Watch(unlimited, pace, p.outage.polling)
	return unlimited.Err() == nil
}
