package queue

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
)

// A slotRequest is a call of TakeSlot that waits.
type slotRequest struct {
	name    string
	granted chan struct{}
}

// TakeSlot is for a caller that is about to start a further run of an ended item itself. It waits for a free slot,
// ahead of all queued items and whether or not the queue is paused. Call release once the start has succeeded or
// failed: Adopt has then given the slot to the run. For any other name it returns at once.
func (q *Queue) TakeSlot(ctx context.Context, name string) (release func(), err error) {
	q.mu.Lock()
	if it := q.items[name]; it == nil {
		q.mu.Unlock()
		return func() {}, nil
	}
	request := &slotRequest{name: name, granted: make(chan struct{})}
	q.asking = append(q.asking, request)
	q.lendSlots()
	q.mu.Unlock()

	release = sync.OnceFunc(func() { q.returnSlot(request) })
	select {
	case <-request.granted:
		return release, nil
	case <-ctx.Done():
		release()
		err := fmt.Errorf("cannot start %s again: no slot of the queue came free in time", name)
		return nil, hint.With(err, "give a longer --timeout, or raise belay queue limit")
	}
}

// lendSlots gives the free slots to the callers of TakeSlot.
func (q *Queue) lendSlots() {
	for len(q.asking) > 0 && q.freeSlots() > 0 {
		request := q.asking[0]
		q.asking = q.asking[1:]
		q.lent[request.name]++
		close(request.granted)
	}
}

func (q *Queue) returnSlot(request *slotRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.asking, request); i >= 0 {
		q.asking = slices.Delete(q.asking, i, i+1)
		return
	}
	q.lent[request.name]--
	if q.lent[request.name] == 0 {
		delete(q.lent, request.name)
	}
	q.announce()
}

func (q *Queue) freeSlots() int {
	free := q.settings.Limit - len(q.running)
	for name := range q.lent {
		if q.running[name] == nil {
			free--
		}
	}
	return free
}

// Adopt tells the queue that an agent has a run of this generation, whoever started it. If the agent is an item and
// the run is new to the queue, the item counts as running until that run ends, and takes its outcome.
// Call it for every run, and after Open for those that exist. It does no I/O.
func (q *Queue) Adopt(name string, generation int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[name]
	if it == nil {
		return
	}
	it.latest = max(it.latest, generation)
	if it.State != api.ItemRunning && it.latest > it.Generation {
		q.apply(change{Put: []record{it.adopted()}})
		q.unfollowed = append(q.unfollowed, it)
		q.announce()
	}
}

// adopted returns the record as that of a run which someone else has started.
func (r record) adopted() record {
	r = r.running(rand.Text())
	r.Started = true
	r.Repeats = 0
	return r
}
