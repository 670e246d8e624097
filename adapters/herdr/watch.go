package herdr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/wait"
)

// The gap between reads, and between attempts to reconnect, doubles within these.
const (
	minGap = 100 * time.Millisecond
	maxGap = 16 * minGap
)

// Watch reads the pane after each hint, and a few more times in case herdr
// lags; herdr has no event for output. Its other events are replayed, reordered
// and lost, so they too are only hints to look. The end of the process is seen
// directly, as herdr keeps quiet about it after a live handoff.
func (a *Adapter) Watch(
	ctx context.Context, p adapters.Pane, moved <-chan struct{}, changed func(adapters.Screen),
) error {
	process, err := launched(p)
	if err != nil {
		return fmt.Errorf("cannot watch pane %s: %w", p.ID, err)
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := make(chan struct{}, 1)
	look := func() {
		wait.Nudge(events)
	}
	helpers.Go(func() { a.follow(ctx, p, look) })
	helpers.Go(func() {
		_ = process.Wait(ctx)
		look()
	})

	var last *adapters.Screen
	for gap := minGap; ; {
		screen, err := a.Read(ctx, p)
		if errors.Is(err, adapters.ErrGone) {
			return err
		}
		if err == nil && (last == nil || !last.Equal(screen)) {
			last = &screen
			gap = minGap
			changed(screen)
		}
		var due <-chan time.Time
		if gap <= maxGap || moved == nil || err != nil {
			gap = min(gap, maxGap)
			due = time.After(gap)
		}
		if !wait.Sleep(ctx, minGap) {
			return ctx.Err()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-moved:
			gap = minGap
		case <-events:
			gap = minGap
		case <-due:
			gap *= 2
		}
	}
}

// follow calls look whenever the pane may have gone, until ctx is done.
func (a *Adapter) follow(ctx context.Context, p adapters.Pane, look func()) {
	backoff := wait.Backoff{First: minGap, Max: maxGap}
	for {
		var server pong
		if a.call(ctx, "ping", noParams{}, &server) == nil {
			if server.Protocol < eventsProtocol {
				return
			}
			a.subscribe(ctx, p, look)
		}
		if !backoff.Sleep(ctx) {
			return
		}
	}
}

type subscription struct {
	Type string `json:"type"`
}

type subscribeParams struct {
	Subscriptions []subscription `json:"subscriptions"`
}

// subscribe lasts for one connection. A closed tab or workspace sends nothing for its panes.
func (a *Adapter) subscribe(ctx context.Context, p adapters.Pane, look func()) {
	conn, err := a.send(ctx, "events.subscribe",
		subscribeParams{[]subscription{{"pane.exited"}, {"pane.closed"}, {"tab.closed"}, {"workspace.closed"}}})
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	lines := json.NewDecoder(io.LimitReader(conn, maxReply)) // at the limit, follow reconnects
	_ = conn.SetReadDeadline(time.Now().Add(callTimeout))
	if receive(lines, nil) != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	look() // for whatever happened while nobody listened
	defer look()
	a.reportAgain(ctx, p)
	for {
		var event struct{ Data target }
		if lines.Decode(&event) != nil {
			return
		}
		if event.Data.PaneID == a.memory.locator(p) || event.Data.PaneID == "" {
			look()
		}
	}
}
