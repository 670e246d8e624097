package attach

import (
	"fmt"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/scrub"
)

const (
	noticeTime = 4 * time.Second
	repaintGap = 100 * time.Millisecond
)

// A Notice passes a pane's output to a terminal, and for a while after the first
// of it names the detach key in the top right corner. So the pane gives up no row.
type Notice struct {
	terminal adapters.Terminal
	redraw   func()

	mu     sync.Mutex
	parser *ansi.Parser
	timer  *time.Timer
	until  time.Time
	// covered means that output may have drawn over it.
	covered, closed bool
}

// NewNotice shows nothing if the terminal has no Name. redraw must have the pane drawn afresh.
func NewNotice(t adapters.Terminal, redraw func()) *Notice {
	return &Notice{terminal: t, redraw: redraw, parser: ansi.NewParser(), closed: t.Name == ""}
}

func (n *Notice) Write(output []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closed {
		for _, b := range output {
			n.parser.Advance(b)
		}
		if n.covered = true; n.until.IsZero() {
			n.show()
		}
	}
	return n.terminal.Out.Write(output)
}

// Show starts its time again.
func (n *Notice) Show() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.show()
}

func (n *Notice) show() {
	if n.until, n.covered = time.Now().Add(noticeTime), true; n.timer == nil && !n.closed {
		n.timer = time.AfterFunc(repaintGap, n.tick)
	}
}

// tick paints only between whole sequences and characters of the output.
func (n *Notice) tick() {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
	case time.Now().After(n.until):
		n.timer = nil
		go n.redraw()
	default:
		if n.covered && n.parser.State() == parser.GroundState {
			n.covered = false
			n.paint()
		}
		n.timer.Reset(repaintGap)
	}
}

func (n *Notice) paint() {
	name := scrub.Line(n.terminal.Name, 40)
	if n.terminal.ReadOnly {
		name += " (read-only)"
	}
	text := " " + name + ": Ctrl-] detaches "
	column := max(1, int(sizeOf(n.terminal).Cols)-ansi.StringWidth(text))
	fmt.Fprintf(n.terminal.Out, "\x1b7\x1b(B\x1b[1;%dH\x1b[0;7m%s\x1b[m\x1b8", column, text)
}

// Close leaves it passing output on, and painting no more.
func (n *Notice) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
}
