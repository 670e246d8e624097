package keeper

import (
	"sync"

	"github.com/belay/belay/internal/model/run"
)

// tally counts an agent's messages and refused calls. It records the totals for
// the first 16, at each doubling after that, and at the end.
type tally struct {
	mu             sync.Mutex
	totals         run.Called
	count, written int
}

// count takes the code of a refusal, or "" for a message that was posted.
func (k *keeper) count(refusal string) {
	t := &k.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	if refusal == "" {
		t.totals.Messages++
	} else {
		if t.totals.Refused == nil {
			t.totals.Refused = map[string]int{}
		}
		t.totals.Refused[refusal]++
	}
	if t.count++; t.count <= 16 || t.count&(t.count-1) == 0 {
		t.written = t.count
		k.journal.Note(t.totals)
	}
}

func (k *keeper) noteTally() {
	t := &k.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count > t.written {
		k.journal.Note(t.totals)
	}
}
