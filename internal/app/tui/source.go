package tui

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

// A Source is one supervisor. Its Name is shown only if there are several.
type Source struct {
	Name   string
	Client Client
}

// Client is what the console needs of a [supervisor.Client].
type Client interface {
	watcher
	operator
	backlog
}

type backlog interface {
	AddToQueue(context.Context, ...supervisor.QueueEntry) ([]supervisor.QueueAdded, error)
	ListQueue(context.Context) (supervisor.QueueListing, error)
	SetQueue(context.Context, supervisor.QueueSettings) (supervisor.QueueSummary, error)
	RetryItems(context.Context, ...string) ([]supervisor.QueueItem, error)
	Undo(context.Context, supervisor.Target, int) (supervisor.Undone, error)
	Land(context.Context, string, supervisor.LandOptions) (supervisor.Landing, error)
	Discard(context.Context, supervisor.DiscardParams) (supervisor.Discarded, error)
}

type watcher interface {
	Changes(context.Context) iter.Seq2[supervisor.Overview, error]
	AwaitSupervisor(context.Context) error
	Events(context.Context, supervisor.EventQuery, func(supervisor.Event) error) error
	Screens(context.Context, supervisor.Target, func(adapters.Screen)) error
	Evidence(context.Context, supervisor.RunQuery) ([]supervisor.Evidence, error)
	TurnResult(context.Context, supervisor.Target, int) (supervisor.TurnResult, error)
	Diff(context.Context, supervisor.Target, supervisor.DiffOptions) (supervisor.Diff, error)
	Usage(context.Context) ([]supervisor.Usage, error)
}

type operator interface {
	MarkRead(context.Context, supervisor.Target, int) error
	Attend(context.Context) error
	Allow(context.Context, supervisor.Target, policies.Rule, bool) (supervisor.Allowance, error)
	Decline(context.Context, supervisor.Target, policies.Rule) (supervisor.Status, error)
	Attach(context.Context, supervisor.Target, adapters.Terminal) error
	Send(context.Context, supervisor.Prompt) (supervisor.Result, error)
	Keys(context.Context, supervisor.Target, ...string) error
	Restart(context.Context, supervisor.Target, supervisor.Restarting) (supervisor.Status, error)
	Stop(context.Context, supervisor.Target, time.Duration) (supervisor.Status, error)
}

const (
	firstRetry = 2 * time.Second
	lastRetry  = 30 * time.Second
	// Only CPU and memory use are polled, every busyInterval. That slows to quietInterval
	// while no agent uses the CPU, no run changes and the operator presses no key.
	busyInterval  = 2 * time.Second
	quietInterval = 30 * time.Second
	// history is how far back the feed starts.
	history = 24 * time.Hour
)

// host is a Source, and what is known of it.
type host struct {
	Source
	agents []supervisor.Status
	loads  map[supervisor.Target]load
	// queue is nil if the host's queue is empty. Of the items that wait, agents has only the first few.
	queue *supervisor.QueueSummary
	draft itemDraft
	// attempts has the latest landing of each agent, by name.
	attempts map[string]*attempt
	// answered means that the host has answered at least once. err says why it does not answer now.
	answered, shutDown bool
	err                error
	// wake cuts a quietInterval short.
	wake chan struct{}
}

func (h *host) refreshUsage() {
	wait.Nudge(h.wake)
}

// load is an agent's memory use and its share of one CPU. The share is negative until there are two samples.
type load struct {
	cpu    float64
	memory int64
}

// follow keeps a host up to date, and reconnects whenever it is lost.
// After a shutdown it waits for someone else to start a supervisor.
func (c *console) follow(ctx context.Context, h *host) {
	since := time.Now().Add(-history)
	backoff := wait.Backoff{First: firstRetry, Max: lastRetry}
	for {
		answered, err := c.followOnce(ctx, h, &since)
		c.post(ctx, func() { c.markLost(h, cmp.Or(err, ErrShutDown)) })
		if answered {
			backoff.Reset()
		}
		for err == nil && h.Client.AwaitSupervisor(ctx) != nil {
			if !wait.Sleep(ctx, lastRetry) {
				return
			}
		}
		if !backoff.Sleep(ctx) {
			return
		}
	}
}

func (c *console) followOnce(ctx context.Context, h *host, since *time.Time) (answered bool, _ error) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for o, err := range h.Client.Changes(ctx) {
		if err != nil {
			return answered, err
		}
		c.post(ctx, func() {
			h.queue = o.Queue
			c.updateHost(h, o.Agents)
		})
		if !answered {
			helpers.Go(c.guarded(func() { c.followEvents(ctx, h, since) }))
			helpers.Go(c.guarded(func() { c.followUsage(ctx, h) }))
			helpers.Go(c.guarded(func() { c.attend(ctx, h) }))
		}
		answered = true
		h.refreshUsage()
	}
	return answered, nil
}

func (c *console) followEvents(ctx context.Context, h *host, since *time.Time) {
	for {
		err := h.Client.Events(ctx, supervisor.EventQuery{Since: *since, Follow: true}, func(e supervisor.Event) error {
			e.Data = nil
			if !e.Time.Before(*since) {
				*since = e.Time.Add(1)
			}
			c.post(ctx, func() { c.note(event{h, e}) })
			return ctx.Err()
		})
		if err == nil || !wait.Sleep(ctx, lastRetry) {
			return
		}
	}
}

func (c *console) followUsage(ctx context.Context, h *host) {
	before := map[supervisor.Target]time.Duration{}
	then := time.Time{}
	for {
		usage, err := h.Client.Usage(ctx)
		now := time.Now()
		spent := map[supervisor.Target]time.Duration{}
		loads := map[supervisor.Target]load{}
		busy := err != nil
		for _, u := range usage {
			l := load{cpu: -1, memory: u.Memory}
			if earlier, ok := before[u.Target]; ok {
				l.cpu = max(0, float64(u.CPU-earlier)/float64(now.Sub(then)))
			}
			spent[u.Target] = u.CPU
			loads[u.Target] = l
			busy = busy || l.cpu < 0 || l.cpu >= 0.02
		}
		before, then = spent, now
		c.post(ctx, func() { h.loads = loads })
		if !wait.Sleep(ctx, busyInterval) {
			return
		}
		if !busy {
			select {
			case <-h.wake:
			case <-time.After(quietInterval - busyInterval):
			case <-ctx.Done():
				return
			}
		}
	}
}
