package queue

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

const (
	// The pause after a rate limit doubles from firstBackoff to lastBackoff.
	firstBackoff = 15 * time.Second
	lastBackoff  = 30 * time.Minute
	// maxRateLimits is how often an item is put back after a rate limit. That outlasts a limit of five hours.
	maxRateLimits = 20
	// maxFalseStarts is how often an item is put back whose agent never started.
	maxFalseStarts = 3
	// retryPause comes before a start that could not be recorded, or a Run that failed, is tried again.
	retryPause = 5 * time.Second
)

// Serve starts items as slots come free, and follows them, until ctx ends. Their runs go on.
func (q *Queue) Serve(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for ctx.Err() == nil {
		started, resumesAt := q.step()
		for _, it := range started {
			jobs.Go(func() { q.follow(ctx, it) })
		}
		var resume <-chan time.Time
		if !resumesAt.IsZero() {
			resume = time.After(time.Until(resumesAt))
		}
		select {
		case <-q.wake:
		case <-resume:
			q.mu.Lock()
			q.failure = nil
			q.announce()
			q.mu.Unlock()
		case <-ctx.Done():
		}
	}
}

// step fills the free slots. It returns the items to follow, and when a pause ends by itself.
func (q *Queue) step() (started []*item, resumesAt time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.summary()
	if s.Paused == "" && s.Queued > s.Held && !q.frozen && !q.costsAreUnheard() {
		if err := q.fillSlots(); err != nil {
			slog.Error("cannot start a queued item", "err", err)
			q.failure, q.retryAt = err, time.Now().Add(retryPause)
			s.ResumesAt = q.retryAt
			q.announce()
		}
	}
	started, q.unfollowed = q.unfollowed, nil
	return started, s.ResumesAt
}

// costsAreUnheard reports whether the cap may have been reached while no queue was open.
func (q *Queue) costsAreUnheard() bool {
	for _, it := range q.running {
		if it.unheard && it.Started && q.settings.MaxCost > 0 {
			return true
		}
	}
	return false
}

func (q *Queue) fillSlots() error {
	var c change
	free := q.settings.Limit - len(q.running)
	// An item that has run before goes first, since someone is waiting to finish with it.
	for _, hasRun := range []bool{true, false} {
		for _, it := range q.order {
			if len(c.Put) >= free {
				break
			}
			if it.State == api.ItemQueued && hasRun == (it.Generation > 0) && len(q.unmet(it)) == 0 {
				c.Put = append(c.Put, it.running(rand.Text()))
			}
		}
	}
	if len(c.Put) == 0 {
		return nil
	}
	if err := q.commit(c); err != nil {
		return err
	}
	for _, r := range c.Put {
		q.unfollowed = append(q.unfollowed, q.items[r.Name])
	}
	return nil
}

// follow has the Launcher run an item's job, and records its end.
func (q *Queue) follow(ctx context.Context, it *item) {
	for {
		end, err := q.runJob(ctx, it)
		if err == nil {
			q.finish(it, end)
			return
		}
		if !wait.Sleep(ctx, retryPause) {
			return
		}
		slog.Error("cannot follow a queued item", "err", err)
	}
}

func (q *Queue) runJob(ctx context.Context, it *item) (_ End, err error) {
	q.mu.Lock()
	r := it.record
	r.Started = r.Started || it.latest > r.After
	q.mu.Unlock()
	job := Job{
		Name: r.Name, Request: r.Request, After: r.After, Started: r.Started, Automatic: r.Repeats > 0, Needs: r.Needs,
		Input: r.Input, Repeat: r.Repeats > 0 || r.Retried,
	}
	if !job.Started {
		job.Payload, err = q.payloads.load(r.Parts)
	}
	if err != nil {
		why := "cannot read its launch settings: " + err.Error()
		return End{Outcome: run.Failed, Why: why}, nil //nolint:nilerr // the item fails, and the queue goes on
	}
	return q.config.Launcher.Run(ctx, job, func(p Progress) { q.progress(it, p) })
}

// take returns an item's record and the queue's settings as they are after some progress.
func (q *Queue) take(it *item, p Progress) (record, settings) {
	r, next := it.record, q.settings
	r.Generation = max(r.Generation, p.Generation)
	r.Started = r.Started || p.Generation > 0
	if p.CostUSD != nil && (r.CostUSD == nil || r.Earlier+*p.CostUSD > *r.CostUSD) {
		r.CostUSD = new(r.Earlier + *p.CostUSD)
	}
	r.CostUnknown = r.CostUnknown || p.Unpriced
	if p.Unpriced && !it.unpriced && next.MaxCost > 0 {
		next.Unpriced = true
	}
	if now := time.Now(); p.RateLimited && !now.Before(next.NotBefore) && !it.limited {
		next.NotBefore = now.Add(min(firstBackoff<<min(next.Strikes, 10), lastBackoff)).UTC()
		next.Strikes++
	}
	it.limited, it.unpriced = p.RateLimited, p.Unpriced
	return r, next
}

func (q *Queue) progress(it *item, p Progress) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r, next := q.take(it, p)
	r.Detail, r.Why = "", p.NeedsYou
	if p.NeedsYou != "" {
		r.Detail = api.ItemNeedsYou
	}
	unheard := it.unheard
	it.unheard = false
	switch {
	case next != q.settings || r.Started != it.Started || r.Generation != it.Generation ||
		r.CostUnknown != it.CostUnknown:
		q.note(change{Settings: &next, Put: []record{r}})
	case unheard || r.CostUSD != it.CostUSD || r.Why != it.Why:
		q.apply(change{Put: []record{r}})
		q.announce()
	}
}

func (q *Queue) finish(it *item, end End) {
	q.mu.Lock()
	defer q.mu.Unlock()
	it.limited = false // so that a pause follows, even if one has passed while the agent kept trying
	r, next := q.take(it, end.Progress)
	it.limited, it.unpriced, it.unheard = false, false, false
	switch {
	case it.latest > r.Generation && end.Generation > 0:
		r = r.adopted()
		q.unfollowed = append(q.unfollowed, it)
	case end.RateLimited && r.Repeats < maxRateLimits:
		r = r.in(api.ItemQueued)
		r.Repeats++
		r.Why = fmt.Sprintf("it met a rate limit, and will be tried again (%d of %d)", r.Repeats, maxRateLimits)
	case end.Untouched && r.Repeats < maxFalseStarts:
		r = r.in(api.ItemQueued)
		r.Repeats++
	default:
		r = r.in(api.ItemEnded)
		r.Outcome, r.Why, r.Hint = end.Outcome, end.Why, end.Hint
	}
	if r.done() {
		next.Strikes = 0
	}
	if r.State == api.ItemEnded && end.Generation == 0 && q.config.NeverRan != nil {
		q.config.NeverRan(statusOf(r.QueueItem, "", nil))
	}
	q.note(change{Settings: &next, Put: []record{r}})
}
