package attach

import (
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/term/escape"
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

	mu    sync.Mutex
	lexer escape.Lexer[[]byte]
	// partialRune is the start of a character that the output so far leaves unfinished.
	partialRune string
	timer       *time.Timer
	until       time.Time
	// covered means that output may have drawn over the notice.
	covered, closed bool
}

// NewNotice shows nothing if the terminal has no Name. redraw must have the pane drawn afresh.
func NewNotice(t adapters.Terminal, redraw func()) *Notice {
	return &Notice{terminal: t, redraw: redraw, lexer: escape.Lexer[[]byte]{Strict: true}, closed: t.Name == ""}
}

func (n *Notice) Write(output []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closed {
		n.follow(output)
		n.covered = true
		if n.until.IsZero() {
			n.show()
		}
	}
	return n.terminal.Out.Write(output)
}

// follow notes whether the output ends inside a sequence or a character.
func (n *Notice) follow(output []byte) {
	ignore := func([]byte) {}
	n.lexer.Feed(output, ignore, ignore)
	tail := output[max(0, len(output)-utf8.UTFMax):]
	_, n.partialRune = recording.WholeRunes(n.partialRune + string(tail))
}

// Show displays the notice for its full time again.
func (n *Notice) Show() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.show()
}

func (n *Notice) show() {
	n.until = time.Now().Add(noticeTime)
	n.covered = true
	if n.timer == nil && !n.closed {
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
		if n.covered && !n.lexer.InSequence() && n.partialRune == "" {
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

// Close stops the painting. Output is still passed on.
func (n *Notice) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
}
