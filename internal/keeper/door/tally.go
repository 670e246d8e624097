package door

import (
	"sync"

	"github.com/belay/belay/internal/model/run"
)

// maxRefusedTargets bounds what an agent can make the keeper remember.
const maxRefusedTargets = 1000

// worthRecording is true of the first 16 counts, and then of each doubling, so that an agent cannot flood its trace.
func worthRecording(count int) bool { return count <= 16 || count&(count-1) == 0 }

// refusals counts the connections that the policy refused, by target.
type refusals struct {
	record func(run.Event)

	mu     sync.Mutex
	counts map[string]int
}

func (rs *refusals) add(r run.Refusal) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.counts[r.Target] == 0 && len(rs.counts) >= maxRefusedTargets {
		r = run.Refusal{Target: "(others)", Why: "too many different targets were refused to name each"}
	}
	rs.counts[r.Target]++
	if n := rs.counts[r.Target]; worthRecording(n) {
		rs.record(run.Refused{Refusal: r, Count: n})
	}
}

// A Tally counts an agent's messages and refused hub calls, and now and then records the totals.
type Tally struct {
	record func(run.Event)

	mu             sync.Mutex
	totals         run.CallCounts
	count, written int
}

// NewTally returns a Tally of nothing.
func NewTally(record func(run.Event)) *Tally { return &Tally{record: record} }

// Count takes the code of a refusal, or "" for a message that was posted.
func (t *Tally) Count(refusal string) {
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
	t.count++
	if worthRecording(t.count) {
		t.written = t.count
		t.record(t.totals)
	}
}

// Finish records the final totals, unless they are in the trace already.
func (t *Tally) Finish() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count > t.written {
		t.record(t.totals)
	}
}
