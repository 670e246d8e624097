package presence

import (
	"context"
	"time"

	"github.com/belay/belay/participant"
)

// A stopPoller looks for a stop signal while the agent has no session.
type stopPoller struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// withdraw ends a stalled agent's session, and starts a stopPoller in its place. Such
// an agent is only silent or suspended: it, or what it started, may still be at work.
func (p *Presence) withdraw(ctx context.Context) error {
	if p.state == withdrawn {
		return nil
	}
	if err := p.close(participant.HostEnded); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.pollForStop(ctx)
	}()
	p.poller = stopPoller{cancel: cancel, done: done}
	p.state = withdrawn
	return nil
}

// endStopPoller waits for the poller to end, if there is one.
func (p *Presence) endStopPoller() {
	if p.state == withdrawn {
		p.poller.cancel()
		<-p.poller.done
		p.state = noSession
	}
}

// pollForStop polls for a stop signal until ctx is done or there is one.
func (p *Presence) pollForStop(ctx context.Context) {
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
