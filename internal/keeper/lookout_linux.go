package keeper

import (
	"context"
	"time"

	"github.com/belay/belay/participant"
)

// withdraw ends a stalled agent's session, and posts a lookout in its place. Such
// an agent is only silent or suspended: it, or what it started, may still be at work.
func (p *presence) withdraw(ctx context.Context) error {
	if p.recall != nil {
		return nil
	}
	if err := p.close(participant.HostEnded); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.lookOut(ctx)
	}()
	p.recall = func() {
		cancel()
		<-done
	}
	return nil
}

func (p *presence) recallLookout() {
	if p.recall != nil {
		p.recall()
		p.recall = nil
	}
}

// lookOut polls for a stop signal until ctx is done or there is one.
func (p *presence) lookOut(ctx context.Context) {
	err := p.hub.pace().Repeat(ctx, func(hold time.Duration) (bool, error) {
		polled := p.outage.polling(time.Now().Add(hold))
		err := p.hub.look(ctx, hold)
		if ctx.Err() == nil {
			polled(err)
		}
		return false, err
	})
	if participant.SignalOf(err) != "" {
		p.signalled(err)
	}
}
