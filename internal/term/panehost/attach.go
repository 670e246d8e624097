package panehost

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/term/paneproto"
)

// viewerLimit is how far a viewer may fall behind before it gets a redraw instead.
const viewerLimit = 1 << 20

// A viewer is an attached terminal. Its pane's lock guards it.
type viewer struct {
	size    paneproto.Size
	ready   chan struct{}
	pending []byte
	stale   bool // it needs a redraw, which replaces pending
}

func (v *viewer) show(text string) {
	if v.stale || len(v.pending)+len(text) > viewerLimit {
		v.invalidate()
		return
	}
	v.pending = append(v.pending, text...)
	wait.Nudge(v.ready)
}

func (v *viewer) invalidate() {
	v.stale = true
	v.pending = nil
	wait.Nudge(v.ready)
}

// attach draws the pane on a terminal, and keeps it drawn until the client
// hangs up or the process ends. The pane has its own size again before the
// connection closes.
func (pn *pane) attach(_ context.Context, p paneproto.Params) (any, error) {
	v := &viewer{size: fit(paneproto.Size{Cols: p.Cols, Rows: p.Rows}), ready: make(chan struct{}, 1)}
	return stream(func(ctx context.Context, in io.Reader, out io.Writer) {
		pn.mu.Lock()
		pn.viewers = append(pn.viewers, v)
		v.invalidate()
		pn.refit()
		pn.mu.Unlock()
		defer pn.detach(v)
		ctx = pn.session.host.untilHangUp(ctx, func() {
			defer pn.detach(v) // even while a write to the client is stuck
			pn.listen(v, in)
		})
		for last := false; !last; {
			select {
			case <-v.ready:
			case <-pn.ended:
				last = true
			case <-ctx.Done():
				return
			}
			if _, err := out.Write(pn.update(v)); err != nil {
				return
			}
		}
	}), nil
}

func (pn *pane) listen(v *viewer, in io.Reader) {
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		var msg paneproto.ViewerInput
		if json.Unmarshal(lines.Bytes(), &msg) != nil {
			return
		}
		if msg.Size != nil {
			pn.mu.Lock()
			v.size = fit(*msg.Size)
			v.invalidate()
			pn.refit()
			pn.mu.Unlock()
		}
		_, _ = pn.input.Write(msg.Data)
	}
}

// update returns what brings the viewer's terminal up to date.
func (pn *pane) update(v *viewer) []byte {
	pn.mu.Lock()
	defer pn.mu.Unlock()
	data := v.pending
	if v.stale {
		data = pn.terminal.redraw()
	}
	v.stale = false
	v.pending = nil
	return data
}

func (pn *pane) detach(v *viewer) {
	pn.mu.Lock()
	defer pn.mu.Unlock()
	pn.viewers = slices.DeleteFunc(pn.viewers, func(o *viewer) bool { return o == v })
	pn.refit()
}
