package minimux

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/muxwire"
)

// polledLink draws snapshots, because the daemon has no stream of output.
type polledLink struct {
	*daemons
	record record
	pane   adapters.Pane
	ctx    context.Context // ends at leave
	cancel context.CancelFunc
}

func (d *daemons) link(ctx context.Context, p adapters.Pane, size muxwire.Size) (link, error) {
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

func (l *polledLink) show(out io.Writer) {
	for drawn, ended := "", false; !ended; {
		read := l.snapshot
		if ended = !l.record.Process.Alive(); ended {
			read = l.current
		}
		s, err := read(l.ctx, l.record, l.pane)
		if err != nil {
			return
		}
		if picture := draw(s); picture != drawn {
			drawn = picture
			_, _ = io.WriteString(out, picture)
		}
	}
}

func draw(s muxwire.Snapshot) string {
	var b strings.Builder
	lines := strings.Split(s.VisibleText, "\n")
	for y := range int(s.Dimensions.Rows) {
		fmt.Fprintf(&b, "\x1b[%dH\x1b[2K", y+1)
		if y < len(lines) {
			b.WriteString(strings.Join(strings.FieldsFunc(lines[y], unicode.IsControl), ""))
		}
	}
	fmt.Fprintf(&b, "\x1b[%d;%dH", s.Cursor.Y+1, s.Cursor.X+1)
	return b.String()
}

// send ignores a failure: if the daemon is gone, show ends too.
func (l *polledLink) send(msg muxwire.ViewerInput) {
	if msg.Size != nil {
		_ = l.resize(l.ctx, *msg.Size)
	}
	if len(msg.Data) > 0 {
		_ = l.Send(l.ctx, l.pane, msg.Data)
	}
}

func (l *polledLink) leave() {
	l.cancel()
	_ = l.resize(context.WithoutCancel(l.ctx), muxwire.Size{Cols: adapters.Cols, Rows: adapters.Rows})
}

// resize leaves a pane on the alternate screen alone, because the daemon is
// likely to crash when such a pane returns to a main screen of another size.
func (l *polledLink) resize(ctx context.Context, size muxwire.Size) error {
	ctx, cancel := context.WithTimeout(ctx, piecePatience)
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
