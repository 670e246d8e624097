package door

import (
	"sync"

	"github.com/belay/belay/internal/model/run"
)

// maxReached bounds the hosts that are named for one turn.
const maxReached = 200

// reached records each host that the agent connects to, once in each turn. An undo lists them.
type reached struct {
	record func(run.Event)

	mu   sync.Mutex
	turn int
	seen map[string]bool
}

func (r *reached) add(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.seen[target] && len(r.seen) >= maxReached {
		target = "(others)"
	}
	if !r.seen[target] {
		r.seen[target] = true
		r.record(run.Reached{Target: target, Turn: r.turn})
	}
}

// BeginTurn has hosts count as reached in this turn from now on. So do those that the agent is still connected to.
func (d *Door) BeginTurn(turn int) {
	d.reached.mu.Lock()
	if turn != d.reached.turn {
		d.reached.turn = turn
		clear(d.reached.seen)
	}
	d.reached.mu.Unlock()
	for _, target := range d.gate.Connected() {
		d.reached.add(target)
	}
}
