package tmux

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/adapters"
)

// A watched pane is read on multiples of its gap, which doubles from minGap to
// maxGap while nothing changes. So all panes fall due on the same ticks, and
// ticks that were missed are not made up for.
const (
	minGap = 200 * time.Millisecond
	maxGap = 8 * minGap
)

// Read captures the pane, together with any others that are being read.
func (a *Adapter) Read(ctx context.Context, p adapters.Pane) (adapters.Screen, error) {
	if err := check(p); err != nil {
		return adapters.Screen{}, err
	}
	s := a.reader.read(ctx, query{pane: p}, true)
	if s.err != nil {
		return adapters.Screen{}, fmt.Errorf("cannot read tmux pane %s: %w", p.Locator, s.err)
	}
	return s.screen, nil
}

// Watch polls. After a hint it reads a few times, as tmux may lag behind the
// writer, and then not at all. It outlasts any failure but the pane's end.
func (a *Adapter) Watch(
	ctx context.Context, p adapters.Pane, moved <-chan struct{}, changed func(adapters.Screen),
) error {
	if err := check(p); err != nil {
		return err
	}
	var last *adapters.Screen
	q := query{pane: p}
	gap := minGap
	for first := true; ; first = false {
		s := a.reader.read(ctx, q, first)
		if errors.Is(s.err, adapters.ErrGone) {
			return s.err
		}
		q.stamp = s.stamp
		if s.err == nil && !s.skipped && (last == nil || !last.Equal(s.screen)) {
			last = &s.screen
			gap = minGap
			changed(s.screen)
		}
		var due <-chan time.Time
		if gap <= maxGap || moved == nil || s.err != nil {
			gap = min(gap, maxGap)
			due = tick(gap)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-due:
		case <-moved:
			gap = minGap
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-tick(gap):
			}
		}
		gap *= 2
	}
}

// tick fires at the next multiple of gap.
func tick(gap time.Duration) <-chan time.Time {
	return time.After(gap - time.Duration(time.Now().UnixNano())%gap)
}
