package tmux

import (
	"context"

	"github.com/belay/belay/adapters"
)

// CaptureAll runs one batch.
func (a *Adapter) CaptureAll(ctx context.Context, panes []adapters.Pane) (screens []adapters.Screen, errs []error) {
	var queries []query
	for _, p := range panes {
		queries = append(queries, query{pane: p})
	}
	for _, s := range a.capture(ctx, queries) {
		screens, errs = append(screens, s.screen), append(errs, s.err)
	}
	return screens, errs
}

// CaptureSince runs one query as Watch would.
func (a *Adapter) CaptureSince(ctx context.Context, p adapters.Pane, stamp string) (next string, skipped bool) {
	s := a.capture(ctx, []query{{p, stamp}})[0]
	return s.stamp, s.skipped
}
