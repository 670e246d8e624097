package tmux

import (
	"context"
	"sync"
	"time"
)

// linger is how long a batch of watchers waits for others due on the same tick.
const linger = 10 * time.Millisecond

// batcher runs one capture at a time, for everyone who asked before it began.
type batcher struct {
	capture func(context.Context, []query) []snapshot
	hurry   chan struct{} // holds a token while next has an urgent query

	mu      sync.Mutex
	next    *batch
	running bool
}

// batch has one query for each caller that waits for it.
type batch struct {
	queries   []query
	snapshots []snapshot
	done      chan struct{}
}

// read answers q from a capture that starts after the call: at once if the
// query is urgent and no capture is under way.
func (b *batcher) read(ctx context.Context, q query, urgent bool) snapshot {
	b.mu.Lock()
	if b.next == nil {
		b.next = &batch{done: make(chan struct{})}
	}
	mine := b.next
	i := len(b.next.queries)
	mine.queries = append(mine.queries, q)
	if urgent && len(b.hurry) == 0 {
		b.hurry <- struct{}{}
	}
	if !b.running {
		b.running = true
		go b.drain()
	}
	b.mu.Unlock()

	select {
	case <-mine.done:
		return mine.snapshots[i]
	case <-ctx.Done():
		return snapshot{err: ctx.Err()}
	}
}

// drain runs until no batch waits. A batch serves many callers, so no one
// caller's context may end it: the command's own timeout does.
func (b *batcher) drain() {
	for more := true; more; {
		select {
		case <-b.hurry:
		case <-time.After(linger):
		}
		b.mu.Lock()
		current := b.next
		b.next = nil
		select {
		case <-b.hurry:
		default:
		}
		b.mu.Unlock()

		current.snapshots = b.capture(context.Background(), current.queries)
		close(current.done)

		b.mu.Lock()
		more = b.next != nil
		b.running = more
		b.mu.Unlock()
	}
}
