package hubbudget

import (
	"fmt"
	"time"

	"github.com/belay/belay/policies"
)

// A Meter charges one run's time to a Ledger.
type Meter struct {
	Ledger Ledger
	// ID names the run in the ledger.
	ID    string
	Start time.Time

	charged bool
}

// Charge pays for a little time in advance, so that a crash cannot make the run
// free, and returns how long that lasts. It fails with Exceeded once the limit is spent.
func (m *Meter) Charge(limit time.Duration) (paid time.Duration, err error) {
	err = m.Ledger.change(func(l *policies.Ledger, now time.Time) {
		l.Run(m.ID, m.Start, now)
		paid = min(limit-l.Spent(now), max(limit/100, 100*time.Millisecond), 15*time.Second)
		l.Run(m.ID, m.Start, now.Add(max(paid, 0)))
	})
	if err != nil {
		return paid, err
	}
	m.charged = true
	if paid <= 0 {
		err = Exceeded{fmt.Errorf("its runs of the last 24 hours have used up its session budget of %s", limit)}
	}
	return paid, err
}

// Stop gives back what was paid in advance.
func (m *Meter) Stop() error {
	if !m.charged {
		return nil
	}
	return m.Ledger.change(func(l *policies.Ledger, now time.Time) { l.Run(m.ID, m.Start, now) })
}
