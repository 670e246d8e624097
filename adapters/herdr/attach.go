package herdr

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/term/attach"
	"github.com/belay/belay/internal/term/paneproto"
)

// Attach draws the pane's text ten times a second, with no colours, since herdr's
// socket has no stream of output. Nor can it size a pane, so a larger one is cut.
func (a *Adapter) Attach(ctx context.Context, p adapters.Pane, t adapters.Terminal) error {
	if _, err := a.Read(ctx, p); err != nil {
		return err
	}
	return attach.Attach(ctx, t, func(size paneproto.Size) (attach.Link, error) {
		l := &link{adapter: a, pane: p, size: size}
		l.ctx, l.cancel = context.WithCancel(ctx)
		return l, nil
	})
}

type link struct {
	adapter *Adapter
	pane    adapters.Pane
	ctx     context.Context // ends at Leave
	cancel  context.CancelFunc
	// partial is the start of a character, which herdr would not take.
	partial string

	mu     sync.Mutex
	size   paneproto.Size
	out    io.Writer
	screen adapters.Screen
}

func (l *link) Show(out io.Writer) {
	always := make(chan struct{})
	close(always)
	_ = l.adapter.Watch(l.ctx, l.pane, always, func(s adapters.Screen) {
		l.draw(func() {
			l.out = out
			l.screen = s
		})
	})
}

func (l *link) draw(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.out != nil {
		_, _ = io.WriteString(l.out, attach.Draw(l.screen, l.size))
	}
}

// Send ignores a failure: if the pane is gone, Show ends too.
func (l *link) Send(msg paneproto.ViewerInput) {
	if msg.Size != nil {
		l.draw(func() { l.size = *msg.Size })
	}
	var text string
	text, l.partial = recording.WholeRunes(l.partial + string(msg.Data))
	ctx, cancel := context.WithTimeout(l.ctx, 5*time.Second)
	defer cancel()
	_ = l.adapter.Send(ctx, l.pane, []byte(text))
}

func (l *link) Leave() { l.cancel() }
