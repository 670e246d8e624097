package presence

import (
	"context"
	"log/slog"
	"time"

	"github.com/belay/belay/internal/hub/hubbudget"
	"github.com/belay/belay/internal/keeper/rules"
)

// A TimeBudget charges a run's time to the ledger of its identity. It is not safe for concurrent use.
type TimeBudget struct {
	meter  hubbudget.Meter
	policy rules.Source
	// The next charge is due when either of these receives.
	paidUp  <-chan time.Time
	changed <-chan struct{}
}

// NewTimeBudget counts from now. home is the folder of the identity, and id names the run in its ledger.
func NewTimeBudget(home, id string, policy rules.Source) *TimeBudget {
	return &TimeBudget{meter: hubbudget.Meter{Ledger: hubbudget.Ledger(home), ID: id, Start: time.Now()}, policy: policy}
}

// Charge pays for the next stretch of time. If there is none left, the error is a [hubbudget.Exceeded].
func (b *TimeBudget) Charge() error {
	p, changed := b.policy()
	b.changed = changed
	b.paidUp = nil
	if p.Budget.SessionMinutes == 0 {
		return nil
	}
	paid, err := b.meter.Charge(p.Budget.SessionTime())
	b.paidUp = time.After(paid)
	return err
}

// Run follows the first Charge, and goes on charging until ctx is done.
// It calls exhausted if a charge fails, since time that cannot be counted is not allowed either.
func (b *TimeBudget) Run(ctx context.Context, exhausted func(error)) {
	for {
		select {
		case <-b.paidUp:
		case <-b.changed:
		case <-ctx.Done():
			if err := b.meter.Stop(); err != nil {
				slog.Warn("cannot settle the run's time in the ledger", "err", err)
			}
			return
		}
		if err := b.Charge(); err != nil {
			exhausted(err)
			b.paidUp, b.changed = nil, nil
		}
	}
}
