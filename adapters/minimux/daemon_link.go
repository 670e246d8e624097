package minimux

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/term/attach"
	"github.com/belay/belay/internal/term/paneproto"
)

// polledLink draws snapshots, because the daemon has no stream of output.
type polledLink struct {
	*daemons
	record record
	pane   adapters.Pane
	ctx    context.Context // ends at Leave
	cancel context.CancelFunc
	stale  atomic.Bool
}

func (d *daemons) link(ctx context.Context, p adapters.Pane, size paneproto.Size) (attach.Link, error) {
	r, err := d.load(p.ID)
	if err != nil {
		return nil, err
	}
	l := &polledLink{daemons: d, record: r, pane: p}
	if err := l.resize(ctx, size); err != nil {
		return nil, err
	}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l, nil
}

func (l *polledLink) Show(out io.Writer) {
	drawn := ""
	for ended := false; !ended; {
		read := l.snapshot
		ended = !l.record.Process.Alive()
		if ended {
			read = l.current
		}
		s, err := read(l.ctx, l.record, l.pane)
		if err != nil {
			return
		}
		picture := attach.Draw(screenOf(s), s.Dimensions)
		if l.stale.Swap(false) || picture != drawn {
			drawn = picture
			_, _ = io.WriteString(out, picture)
		}
	}
}

// Send ignores a failure: if the daemon is gone, Show ends too.
func (l *polledLink) Send(msg paneproto.ViewerInput) {
	if msg.Size != nil {
		_ = l.resize(l.ctx, *msg.Size)
		l.stale.Store(true)
	}
	if len(msg.Data) > 0 {
		_ = l.daemons.Send(l.ctx, l.pane, msg.Data)
	}
}

func (l *polledLink) Leave() {
	l.cancel()
	_ = l.resize(context.WithoutCancel(l.ctx), paneproto.Size{Cols: adapters.Cols, Rows: adapters.Rows})
}

// resize leaves a pane on the alternate screen alone, because the daemon is
// likely to crash when such a pane returns to a main screen of another size.
func (l *polledLink) resize(ctx context.Context, size paneproto.Size) error {
	ctx, cancel := context.WithTimeout(ctx, pieceTimeout)
	defer cancel()
	s, err := l.snapshot(ctx, l.record, l.pane)
	if err != nil || s.Dimensions == size || s.Rendering != nil && s.Engine.AlternateScreen {
		return err
	}
	resize := address(l.pane)
	resize.Cols, resize.Rows = size.Cols, size.Rows
	_, err = ask[struct{}](ctx, l.record, "pane.resize", resize)
	return err
}
