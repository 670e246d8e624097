package hubbudget

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/policies"
)

const limit = 10 * time.Minute

// live runs a meter for at most d, and returns how long it was allowed.
func live(t *testing.T, m *Meter, d time.Duration) time.Duration {
	for m.Start = time.Now(); time.Since(m.Start) < d; {
		paid, err := m.Charge(limit)
		if errors.As(err, new(Exceeded)) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		time.Sleep(min(paid, d-time.Since(m.Start)))
	}
	return time.Since(m.Start)
}

func TestEveryRunCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger := Ledger(t.TempDir())
		clean := &Meter{Ledger: ledger, ID: "clean"}
		live(t, clean, 2*time.Minute+time.Second)
		if err := clean.Stop(); err != nil {
			t.Fatal(err)
		}
		live(t, &Meter{Ledger: ledger, ID: "crashed"}, 3*time.Minute+time.Second)
		time.Sleep(time.Hour)
		// The crashed run has paid for five seconds that it did not use.
		if got := live(t, &Meter{Ledger: ledger, ID: "last"}, time.Hour); got != 5*time.Minute-7*time.Second {
			t.Errorf("the last run had %s", got)
		}
		if got := live(t, &Meter{Ledger: ledger, ID: "none"}, time.Hour); got != 0 {
			t.Errorf("a run over the budget had %s", got)
		}
		time.Sleep(24 * time.Hour)
		if got := live(t, &Meter{Ledger: ledger, ID: "next day"}, time.Hour); got != limit {
			t.Errorf("a day later a run had %s", got)
		}
	})
}

func TestADamagedLedgerBarsOnlyWhatIsLimited(t *testing.T) {
	ledger := Ledger(t.TempDir())
	if err := os.WriteFile(filepath.Join(string(ledger), policies.LedgerFile), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, limited := ledger.Send("a", 5)
	if _, free := ledger.Send("a", 0); limited == nil || free != nil {
		t.Errorf("with a limit: %v; with none: %v", limited, free)
	}
}
