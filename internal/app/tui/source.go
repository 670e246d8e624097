package tui

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/wait"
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
}

type watcher interface {
	Changes(context.Context) iter.Seq2[supervisor.Overview, error]
	AwaitSupervisor(context.Context) error
	Events(context.Context, supervisor.EventQuery, func(supervisor.Event) error) error
	Screens(context.Context, supervisor.Target, func(adapters.Screen)) error
	Evidence(context.Context, supervisor.RunQuery) ([]supervisor.Evidence, error)
	Usage(context.Context) ([]supervisor.Usage, error)
}

type operator interface {
	Attach(context.Context, supervisor.Target, adapters.Terminal) error
	Send(context.Context, supervisor.Prompt) (supervisor.Result, error)
	Keys(context.Context, supervisor.Target, ...string) error
	Restart(context.Context, supervisor.Target, supervisor.Restarting) (supervisor.Status, error)
	Stop(context.Context, supervisor.Target, time.Duration) (supervisor.Status, error)
}

const (
	firstRetry, lastRetry = 2 * time.Second, 30 * time.Second
	// CPU and memory are the only things polled: at busyGap, and at quietGap while no tree
	// uses the CPU, no run changes and the operator presses no key.
	busyGap, quietGap = 2 * time.Second, 30 * time.Second
	// history is how far back the feed starts.
	history = 24 * time.Hour
)

// host is a Source, and what is known of it.
type host struct {
	Source
	agents []supervisor.Status
	loads  map[supervisor.Target]load
	// heard means that it has answered once. trouble is why it does not now.
	heard, shutDown bool
	trouble         error
	// stirred cuts a quietGap short.
	stirred chan struct{}
}

func (h *host) stir() {
	wait.Nudge(h.stirred)
}

// load is a tree's memory, and its share of one CPU, which is negative until it has been seen twice.
type load struct {
	cpu    float64
	memory int64
}

// follow keeps a host up to date, and tries again whenever it is lost. After a shutdown it waits for someone else to start a supervisor.
func (c *console) follow(ctx context.Context, h *host) {
	since := time.Now().Add(-history)
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		heard, err := c.followOnce(ctx, h, &since)
		c.post(ctx, func() { c.lose(h, cmp.Or(err, ErrShutDown)) })
		if heard {
			pause = firstRetry
		}
		for err == nil && h.Client.AwaitSupervisor(ctx) != nil {
			if !wait.Sleep(ctx, lastRetry) {
				return
			}
		}
		if !wait.Sleep(ctx, pause) {
			return
		}
	}
}

func (c *console) followOnce(ctx context.Context, h *host, since *time.Time) (heard bool, _ error) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for o, err := range h.Client.Changes(ctx) {
		if err != nil {
			return heard, err
		}
		c.post(ctx, func() { c.learn(h, o.Agents) })
		if !heard {
			helpers.Go(c.guarded(func() { c.followEvents(ctx, h, since) }))
			helpers.Go(c.guarded(func() { c.followUsage(ctx, h) }))
		}
		heard = true
		h.stir()
	}
	return heard, nil
}

func (c *console) followEvents(ctx context.Context, h *host, since *time.Time) {
	for {
		err := h.Client.Events(ctx, supervisor.EventQuery{Since: *since, Follow: true}, func(e supervisor.Event) error {
			if e.Data = nil; !e.Time.Before(*since) {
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
	before, then := map[supervisor.Target]time.Duration{}, time.Time{}
	for {
		usage, err := h.Client.Usage(ctx)
		now, spent, loads := time.Now(), map[supervisor.Target]time.Duration{}, map[supervisor.Target]load{}
		busy := err != nil
		for _, u := range usage {
			l := load{cpu: -1, memory: u.Memory}
			if earlier, ok := before[u.Target]; ok {
				l.cpu = max(0, float64(u.CPU-earlier)/float64(now.Sub(then)))
			}
			spent[u.Target], loads[u.Target], busy = u.CPU, l, busy || l.cpu < 0 || l.cpu >= 0.02
		}
		before, then = spent, now
		c.post(ctx, func() { h.loads = loads })
		if !wait.Sleep(ctx, busyGap) {
			return
		}
		if !busy {
			select {
			case <-h.stirred:
			case <-time.After(quietGap - busyGap):
			case <-ctx.Done():
				return
			}
		}
	}
}
