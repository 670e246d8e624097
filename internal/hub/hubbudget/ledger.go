package hubbudget

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/policies"
)

// Ledger is the budget ledger of an identity. Its value is the path of the participant home that holds the file.
type Ledger string

// Exceeded is the error for something that the budget has no room for.
type Exceeded struct{ error }

func (home Ledger) change(change func(l *policies.Ledger, now time.Time)) error {
	path := filepath.Join(string(home), policies.LedgerFile)
	err := flock.With(path+".lock", func() error {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if len(bytes.TrimSpace(data)) == 0 {
			data = []byte("{}")
		}
		now := time.Now()
		l, err := policies.ParseLedger(data, now)
		if err != nil {
			return err
		}
		change(&l, now)
		return atomicfile.WriteJSON(path, l)
	})
	if err != nil {
		return hint.With(fmt.Errorf("cannot keep the budget in %s: %w", path, err),
			"the identity's home must be writable; an operator can delete a damaged ledger")
	}
	return nil
}

// Send counts a message before it is sent, or fails with Exceeded. Each id counts only
// once. If there is no limit, a ledger that cannot be written does not block the message.
func (home Ledger) Send(id string, perHour int) (counted bool, err error) {
	var refusal error
	err = home.change(func(l *policies.Ledger, now time.Time) { counted, refusal = l.Send(id, perHour, now) })
	switch {
	case refusal != nil:
		return false, Exceeded{refusal}
	case err != nil && perHour > 0:
		return false, err
	}
	return counted, nil
}

// Unsend takes back a message that Send counted and that was surely not posted.
func (home Ledger) Unsend(id string) error {
	return home.change(func(l *policies.Ledger, _ time.Time) { l.Unsend(id) })
}
