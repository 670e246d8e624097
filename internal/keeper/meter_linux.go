package keeper

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"github.com/belay/belay/internal/hub/hubbudget"
	"github.com/belay/belay/internal/model/lifecycle"
)

// startMeter charges the run's time to its identity's ledger until ctx is done.
// It fails if there is no time left to start with.
func (k *keeper) startMeter(ctx context.Context, services *sync.WaitGroup) error {
	m := &hubbudget.Meter{Book: hubbudget.Book(k.broker.Home), ID: k.created.PaneID, Start: time.Now()}
	var paidUp <-chan time.Time
	var changed <-chan struct{}
	charge := func() error {
		p, next := k.rules.current()
		if paidUp, changed = nil, next; p.Budget.SessionMinutes == 0 {
			return nil
		}
		paid, err := m.Charge(p.Budget.SessionTime())
		paidUp = time.After(paid)
		return err
	}
	exhausted := func(err error) { k.cutOff(lifecycle.BudgetExhausted, err.Error(), limitGrace) }
	if err := charge(); err != nil {
		if errors.As(err, new(hubbudget.Exceeded)) {
			exhausted(err)
		}
		return err
	}
	services.Go(func() {
		for {
			select {
			case <-paidUp:
			case <-changed:
			case <-ctx.Done():
				if err := m.Stop(); err != nil {
					log.Print(err)
				}
				return
			}
			// Time that cannot be counted is not allowed either.
			if err := charge(); err != nil {
				exhausted(err)
				paidUp, changed = nil, nil
			}
		}
	})
	return nil
}
