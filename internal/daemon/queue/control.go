package queue

import (
	"fmt"
	"math"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Set changes the queue's settings, and stops nothing that runs. Spending is counted from when a cap is first set.
func (q *Queue) Set(p api.QueueSettings) (api.QueueSummary, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := q.settings
	if p.Limit != nil {
		if *p.Limit < 0 || *p.Limit > MaxLimit {
			return api.QueueSummary{}, fmt.Errorf("cannot run %d items at once: give a number up to %d", *p.Limit, MaxLimit)
		}
		next.Limit = *p.Limit
	}
	if usd := p.MaxCostUSD; usd != nil {
		if *usd < 0 || math.IsNaN(*usd) || math.IsInf(*usd, 0) {
			return api.QueueSummary{}, fmt.Errorf("cannot cap the queue at %v dollars", *usd)
		}
		if next.MaxCost == 0 && *usd > 0 {
			next.Offset, next.Unpriced = -q.count().cost, false
		}
		next.MaxCost = *usd
	}
	if p.Paused != nil {
		next.Paused = *p.Paused
		if !next.Paused {
			next.NotBefore, next.Unpriced = time.Time{}, false
		}
	}
	var err error
	if next != q.settings {
		err = q.commit(change{Settings: &next})
	}
	return q.summary(), err
}

// Retry queues items again that have ended badly, all or none.
func (q *Queue) Retry(p api.QueueRetryParams) ([]api.QueueItem, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var c change
	for _, name := range p.Names {
		it := q.items[name]
		switch {
		case it == nil:
			return nil, notFound(name)
		case p.Request != "" && it.Asked == p.Request:
			continue
		case it.State != api.ItemEnded:
			return nil, api.ErrInUse.Errorf("cannot retry %s: it is %s", name, it.State)
		case it.done():
			return nil, hint.With(fmt.Errorf("cannot retry %s: it has ended well", name),
				"give it more to do with belay send %s TEXT", name)
		}
		r := it.in(api.ItemQueued)
		r.Asked, r.Repeats, r.Retried = p.Request, 0, true
		c.Put = append(c.Put, r)
	}
	if len(c.Put) > 0 {
		if err := q.commit(c); err != nil {
			return nil, err
		}
	}
	shown := make([]api.QueueItem, len(p.Names))
	for i, name := range p.Names {
		shown[i] = q.show(q.items[name])
	}
	return shown, nil
}

// Requeue queues an ended item for further work, ahead of those that have yet to run. Its Job gets the input.
// A repeated request changes nothing. isItem is false, with no error, for a name that is not an item's.
func (q *Queue) Requeue(name, request string, input []byte) (isItem bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[name]
	switch {
	case it == nil:
		return false, nil
	case it.InputRequest == request && it.State != api.ItemEnded:
		return true, nil
	case it.State != api.ItemEnded:
		err := api.ErrInUse.Errorf("%s is %s with other work", name, it.State)
		return true, hint.With(err, "wait for that with belay queue wait %s", name)
	}
	r := it.in(api.ItemQueued)
	r.InputRequest, r.Input, r.Repeats, r.Retried = request, input, 0, false
	return true, q.commit(change{Put: []record{r}})
}

// InputWaits reports whether an item has input from Requeue, and has yet to get a run for it.
func (q *Queue) InputWaits(name string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[name]
	if it == nil || it.Input == nil {
		return false
	}
	return it.State == api.ItemQueued || it.State == api.ItemRunning && it.latest <= it.After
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
		r := it.adopted()
		r.Input, r.InputRequest = nil, "" // this run is not for that input, which may have been withdrawn
		q.apply(change{Put: []record{r}})
		q.unfollowed = append(q.unfollowed, it)
		q.announce()
	}
}

// TakeOut ends an item that is queued, and reports whether it was. One that runs must be stopped where it runs.
func (q *Queue) TakeOut(name string) (bool, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[name]
	if it == nil || it.State != api.ItemQueued {
		return false, nil
	}
	r := it.in(api.ItemEnded)
	r.Detail, r.Outcome, r.Why = api.ItemTakenOut, run.Interrupted, "it was taken out of the queue"
	err := q.commit(change{Put: []record{r}})
	return err == nil, err
}

// Remove forgets an item that has ended, and deletes its payload. Its cost still counts against the cap.
// Items that need it are held back. A name that is not an item's is no error.
func (q *Queue) Remove(name string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[name]
	if it == nil {
		return nil
	}
	if it.State != api.ItemEnded {
		return hint.With(fmt.Errorf("cannot remove %s: it is %s", name, it.State), "end it first with belay stop %s", name)
	}
	next := q.settings
	next.Offset += it.cost()
	return q.commitItems(change{Settings: &next, Remove: []string{name}})
}

// Freeze starts no more items in this process. The next queue goes on where this one stopped.
func (q *Queue) Freeze() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.frozen = true
}
