package queue

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// Handle answers the calls that need nothing but the queue.
func (q *Queue) Handle(h rpc.Handlers) {
	api.QueueList.Handle(h, func(context.Context, rpc.None) (api.QueueListing, error) { return q.List(), q.damage })
	api.QueueSet.Handle(h, func(_ context.Context, p api.QueueSettings) (api.QueueSummary, error) { return q.Set(p) })
	api.QueueNext.Handle(h, q.Next)
}

// Overlay adds to the statuses of runs, which are in order of name, what only the queue knows.
// Items that have had no run come last, in the queue's order.
func (q *Queue) Overlay(overview *api.Overview) {
	glance := q.Glance()
	if glance.Total() == 0 && glance.Error == "" {
		return
	}
	overview.Queue = &glance.QueueSummary
	runs := len(overview.Agents)
	for _, it := range glance.Items {
		i, found := slices.BinarySearchFunc(overview.Agents[:runs], it.Name, func(st run.Status, name string) int {
			return strings.Compare(st.Name, name)
		})
		if found {
			overview.Agents[i] = statusOf(it, glance.Paused, &overview.Agents[i])
		} else {
			overview.Agents = append(overview.Agents, statusOf(it, glance.Paused, nil))
		}
	}
}

// Status returns the status of an item. last is that of its latest run, or nil.
func (q *Queue) Status(name string, last *run.Status) (st run.Status, isItem bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[name]
	if it == nil {
		return st, false
	}
	return statusOf(q.show(it), q.summary().Paused, last), true
}

func statusOf(it api.QueueItem, paused api.Pause, last *run.Status) run.Status {
	st := run.Status{Name: it.Name, Harness: it.Harness, Dir: it.Dir, Manager: it.Manager, TreeGone: true}
	if last != nil && it.State != api.ItemQueued {
		return *last
	}
	if last != nil {
		st.Generation, st.Tokens, st.Usage, st.CostUSD = last.Generation, last.Tokens, last.Usage, last.CostUSD
	}
	st.Since, st.Hint = it.Since, it.Hint
	switch {
	case it.State == api.ItemQueued:
		st.State, st.Detail, st.WaitsFor = lifecycle.Queued, it.Detail, cmp.Or(it.Why, "it waits for a free slot")
		if paused != "" && it.Detail == "" {
			st.Detail, st.WaitsFor = "paused", "the queue is paused ("+string(paused)+")"
		}
	case it.State == api.ItemRunning:
		st.State, st.TreeGone = lifecycle.Starting, false
	case it.Detail == api.ItemTakenOut:
		st.State, st.EndReason, st.Error = lifecycle.Ended, lifecycle.Stopped, it.Why
	default:
		st.State, st.EndReason, st.Error = lifecycle.Ended, lifecycle.LaunchFailed, it.Why
	}
	st.Outcome = st.Judge().Outcome
	return st
}

// ProgressOf returns the Progress of a run. spent is what that run alone has spent.
func ProgressOf(st run.Status, spent run.Spend) Progress {
	p := Progress{Generation: st.Generation, RateLimited: st.Detail == run.RateLimit}
	for _, c := range spent {
		if c.USD == nil {
			p.Unpriced = true
		} else {
			p.CostUSD = run.AddUSD(cmp.Or(p.CostUSD, new(0.0)), c.USD)
		}
	}
	switch {
	case st.State == lifecycle.Blocked:
		p.NeedsYou = "it waits at a dialog (" + st.Detail + ")"
	case len(st.Asking) > 0:
		p.NeedsYou = "it asks to reach a host"
	}
	return p
}

// EndOf returns the End of a run that has ended. stopped means that an operator or the hub ended it.
func EndOf(st run.Status, spent run.Spend, stopped bool) End {
	var result run.TurnResult
	result.TakeOutcome(st)
	end := End{Progress: ProgressOf(st, spent), Outcome: result.Outcome, Why: result.Why, Hint: st.Hint}
	if st.Judge().Cause == run.ByWork {
		end.Why += ": " + st.Work.Error
	}
	limited := st.LastDetail == run.RateLimit || st.Turn != nil && st.Turn.Detail == run.RateLimit
	byItself := st.EndReason == lifecycle.Stopped || st.EndReason == lifecycle.Exited
	end.RateLimited = end.Outcome == run.Failed && limited && byItself && !stopped
	if end.Outcome != run.Done && end.Hint == "" {
		end.Hint = "belay result " + st.Name + " says more, and belay queue retry " + st.Name + " runs it again"
	}
	return end
}

// settleTime bounds the wait for the queue to learn of an end that its caller has seen.
const settleTime = 5 * time.Second

// Settle waits a little while an item counts as running and hasEnded says that its run is over.
func (q *Queue) Settle(name string, hasEnded func() bool) {
	timeout := time.After(settleTime)
	for {
		changed := q.Changed()
		if it, ok := q.Find(name); !ok || it.State != api.ItemRunning || !hasEnded() {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			return
		}
	}
}
