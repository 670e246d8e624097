package panehost

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/belay/belay/internal/term/paneproto"
)

// A watch sends a screen every watchPeriod under a flood. After a quiet spell
// it may send a burst, watchGap apart, so that an echo is seen at once.
const (
	watchPeriod = 100 * time.Millisecond
	watchGap    = 5 * time.Millisecond
	watchBurst  = 8
)

// watch sends the current screen, each later one that differs, and the final one when the process ends.
func (pn *pane) watch(context.Context, paneproto.Params) (any, error) {
	return stream(func(ctx context.Context, in io.Reader, out io.Writer) {
		ctx = pn.session.host.untilHangUp(ctx, func() { _, _ = io.Copy(io.Discard, in) })

		var sent paneproto.Snapshot
		var pace pacer
		enc := json.NewEncoder(out)
		for {
			changed := pn.changes.Changed()
			pause := watchGap
			s := pn.screen(false)
			if !sameScreen(s, sent) {
				if enc.Encode(s) != nil || s.Process.Status != paneproto.Running {
					return
				}
				sent = s
				pause = pace.after(time.Now())
			}
			select {
			case <-time.After(pause):
			case <-pn.ended:
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}), nil
}

// A pacer is a token bucket, kept as the time at which it is full again.
type pacer struct{ full time.Time }

// after counts a screen sent now, and returns the pause before the next.
func (p *pacer) after(now time.Time) time.Duration {
	debt := max(p.full.Sub(now), 0) + watchPeriod
	p.full = now.Add(debt)
	return max(debt-watchBurst*watchPeriod, watchGap)
}
