package gateway

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/belay/belay/internal/base/wait"
)

// Unlimited is what Config.Left returns when there is no budget.
const Unlimited = math.MaxInt64

var errGaveUp = errors.New("the calls under way may use up the budget, and they have not ended")

// reservations let calls run side by side only while the budget can pay for them.
// A call starts if the calls under way cannot use up what is left, so only the
// last one to start can go past the budget.
type reservations struct {
	left func() (int64, error)

	mu sync.Mutex
	// ceilings holds, for each call under way, the most that it is expected to cost.
	ceilings map[*int64]struct{}
	// dearest is the cost of the most expensive call so far. No call is expected to cost less, since a server may
	// add more to a prompt than its request shows.
	dearest int64
	// settled is broadcast when a call ends.
	settled wait.Signal
}

func newReservations(left func() (int64, error)) *reservations {
	return &reservations{left: left, ceilings: map[*int64]struct{}{}}
}

// reserve waits until a call may start. The caller reports the call's tokens to the budget, and then calls settle.
func (p *reservations) reserve(ctx context.Context, ceiling int64) (settle func(cost int64), err error) {
	for {
		wait, err := p.tryReserve(&ceiling)
		if err != nil {
			return nil, err
		}
		if wait == nil {
			return func(cost int64) { p.settle(&ceiling, cost) }, nil
		}
		select {
		case <-wait:
		case <-ctx.Done():
			return nil, errGaveUp
		}
	}
}

// tryReserve returns a nil channel if it has made the reservation, and otherwise the channel to wait on.
func (p *reservations) tryReserve(ceiling *int64) (<-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	left, err := p.left()
	if err != nil {
		return nil, err
	}
	for other := range p.ceilings {
		left -= max(*other, p.dearest)
	}
	if left <= 0 {
		return p.settled.Changed(), nil
	}
	p.ceilings[ceiling] = struct{}{}
	return nil, nil
}

func (p *reservations) settle(ceiling *int64, cost int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.ceilings, ceiling)
	p.dearest = max(p.dearest, cost)
	p.settled.Broadcast()
}
