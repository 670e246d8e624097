package queue

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// FirstFew is how many queued items, and how many that ended without a run, Glance returns.
const FirstFew = 20

// A tally is what the items add up to. It is kept between changes, so that a look at a long queue costs little.
type tally struct {
	counts api.QueueSummary
	cost   float64
	// held has, for each item that needs others, why it cannot start, or "".
	held map[*item]string
	// first are the first few of the queued items, and of those that ended without a run.
	first []*item
}

func (q *Queue) count() *tally {
	if q.tally != nil {
		return q.tally
	}
	t := &tally{held: map[*item]string{}}
	runless := 0
	for _, it := range q.order {
		t.cost += it.cost()
		if it.CostUnknown {
			t.counts.UnknownCosts++
		}
		switch {
		case it.State == api.ItemQueued:
			t.counts.Queued++
			if q.heldBy(it, t.held) != "" {
				t.counts.Held++
			}
			if t.counts.Queued <= FirstFew {
				t.first = append(t.first, it)
			}
		case it.State == api.ItemRunning:
			t.counts.Running++
		case it.Outcome == run.Done:
			t.counts.Done++
		case it.Detail == api.ItemTakenOut:
			t.counts.TakenOut++
		default:
			t.counts.Failed++
		}
		if it.State == api.ItemEnded && it.Generation == 0 && runless < FirstFew {
			runless++
			t.first = append(t.first, it)
		}
	}
	q.tally = t
	return t
}

// heldBy says why a queued item cannot start until the operator does something. It is "" if it can.
func (q *Queue) heldBy(it *item, known map[*item]string) (why string) {
	if len(it.Needs) == 0 {
		return ""
	}
	if why, ok := known[it]; ok {
		return why
	}
	for _, name := range q.unmet(it) {
		switch need := q.items[name]; {
		case need == nil || need.Detail == api.ItemTakenOut:
			why = "it needs " + name + ", which was taken out"
		case need.State == api.ItemEnded:
			why = fmt.Sprintf("it needs %s, which did not end well (%s)", name, need.Outcome)
		case need.State == api.ItemQueued && q.heldBy(need, known) != "":
			why = "it needs " + name + ", which is held back too"
		}
	}
	known[it] = why
	return why
}

// unmet returns the needs of an item that have not ended well.
func (q *Queue) unmet(it *item) (names []string) {
	if it.Generation > 0 { // it has their work already
		return nil
	}
	for _, name := range it.Needs {
		if need := q.items[name]; !slices.Contains(it.Met, name) && (need == nil || !need.done()) {
			names = append(names, name)
		}
	}
	return names
}

func (q *Queue) summary() api.QueueSummary {
	t := q.count()
	s := t.counts
	s.Limit = q.settings.Limit
	s.MaxCostUSD = q.settings.MaxCost
	s.SpentUSD = run.RoundUSD(max(t.cost+q.settings.Offset, 0))
	switch {
	case q.damage != nil:
		s.Paused, s.Error = api.PausedByError, q.damage.Error()
	case q.settings.Paused:
		s.Paused = api.PausedByOperator
	case s.MaxCostUSD > 0 && s.SpentUSD >= s.MaxCostUSD:
		s.Paused = api.PausedByCost
	case s.MaxCostUSD > 0 && q.settings.Unpriced:
		s.Paused = api.PausedByUnknownCost
	case time.Now().Before(q.settings.NotBefore):
		s.Paused, s.ResumesAt = api.PausedByRateLimit, q.settings.NotBefore
	case q.failure != nil && s.Queued > 0:
		s.Paused, s.ResumesAt, s.Error = api.PausedByError, q.retryAt, q.failure.Error()
	}
	return s
}

// show returns an item as clients see it.
func (q *Queue) show(it *item) api.QueueItem {
	shown := it.QueueItem
	if it.CostUnknown {
		shown.CostUSD = nil // that is only a part of it
	}
	if it.State != api.ItemQueued {
		return shown
	}
	if why := q.count().held[it]; why != "" {
		shown.Detail, shown.Why = api.ItemHeld, why
		shown.Hint = "it starts once that has ended well, after belay queue retry or belay send; belay stop takes it out"
	} else if unmet := q.unmet(it); len(unmet) > 0 {
		shown.Detail, shown.Why = api.ItemNeeds, "it needs "+strings.Join(unmet, ", ")
	}
	return shown
}

func (q *Queue) showRunning() []api.QueueItem {
	shown := make([]api.QueueItem, 0, len(q.running))
	for _, it := range q.running {
		shown = append(shown, q.show(it))
	}
	slices.SortFunc(shown, func(a, b api.QueueItem) int { return strings.Compare(a.Name, b.Name) })
	return shown
}

// List returns the whole queue.
func (q *Queue) List() api.QueueListing {
	listing := q.showAll()
	for i, it := range listing.Items {
		if it.State == api.ItemEnded && q.config.Landed != nil {
			listing.Items[i].Landed = q.config.Landed(it.Name)
		}
	}
	return listing
}

func (q *Queue) showAll() api.QueueListing {
	q.mu.Lock()
	defer q.mu.Unlock()
	listing := api.QueueListing{QueueSummary: q.summary(), Items: make([]api.QueueItem, len(q.order))}
	for i, it := range q.order {
		listing.Items[i] = q.show(it)
	}
	return listing
}

// Glance returns the running items, the first few queued ones, and the first few that ended without a run.
// Its cost does not grow with the queue.
func (q *Queue) Glance() api.QueueListing {
	q.mu.Lock()
	defer q.mu.Unlock()
	listing := api.QueueListing{QueueSummary: q.summary(), Items: q.showRunning()}
	for _, it := range q.count().first {
		listing.Items = append(listing.Items, q.show(it))
	}
	return listing
}

// Find returns the item with this name.
func (q *Queue) Find(name string) (api.QueueItem, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[name]
	if it == nil {
		return api.QueueItem{}, false
	}
	return q.show(it), true
}

// NeededBy returns the name of an item that needs this one and has yet to get a run, or "".
func (q *Queue) NeededBy(name string) string {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, it := range q.order {
		if it.State != api.ItemEnded && it.Generation == 0 && slices.Contains(it.Needs, name) {
			return it.Name
		}
	}
	return ""
}

// Changed returns a channel that the next change closes. Call it before you look.
func (q *Queue) Changed() <-chan struct{} { return q.changed.Changed() }

// Next returns the state of the queue once that differs from a revision.
func (q *Queue) Next(ctx context.Context, p api.QueueNextParams) (api.QueueChange, error) {
	for {
		changed := q.Changed()
		now, err := q.look(p.Names)
		if err != nil || now.Revision != p.Revision || now.Settled {
			return now, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return now, ctx.Err()
		}
	}
}

func (q *Queue) look(names []string) (api.QueueChange, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.summary()
	now := api.QueueChange{QueueSummary: s, Revision: fmt.Sprint(q.revision), Items: q.showRunning()}
	outOfMoney := s.Running == 0 && (s.Paused == api.PausedByCost || s.Paused == api.PausedByUnknownCost)
	now.Settled = len(names) > 0 || s.Running == 0 && (s.Queued == s.Held || outOfMoney)
	for _, name := range names {
		it := q.items[name]
		if it == nil {
			return now, notFound(name)
		}
		stuck := it.State == api.ItemQueued && (outOfMoney || q.count().held[it] != "")
		now.Settled = now.Settled && (it.State == api.ItemEnded || stuck)
	}
	return now, q.damage
}

func notFound(name string) error {
	return hint.With(api.ErrNotFound.Errorf("the queue has no item named %.60q", name), "belay queue list shows them all")
}
