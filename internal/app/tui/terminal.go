package tui

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/charmbracelet/x/ansi"
	"github.com/gdamore/tcell/v2"
	"github.com/rivo/uniseg"

	"github.com/belay/belay/internal/base/scrub"
)

// A span is text in one style. Make one with styled.
type span struct {
	text  string
	style tcell.Style
}

type line []span

var (
	plain   = tcell.StyleDefault
	bold    = plain.Bold(true)
	faint   = plain.Dim(true)
	inverse = plain.Reverse(true)
)

// styled is the only way for text to get into a frame. It lets no control character through.
func styled(style tcell.Style, text string) span {
	if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) {
		text = scrub.Flat(text)
	}
	return span{text, style}
}

func (s span) width() int { return uniseg.StringWidth(s.text) }

// fit cuts or pads a span to a width.
func (s span) fit(width int) span {
	has := s.width()
	if has > width {
		s.text = ansi.Truncate(s.text, width, "…")
		has = s.width()
	}
	return span{s.text + strings.Repeat(" ", max(0, width-has)), s.style}
}

// wrap breaks a span into lines of a width, between words where it can.
func (s span) wrap(width int) (lines []line) {
	for text := range strings.SplitSeq(ansi.Wrap(s.text, max(width, 4), ""), "\n") {
		lines = append(lines, line{{text, s.style}})
	}
	return lines
}

// wrapExactly is wrap for text whose every space counts, such as code. It keeps the space at a break.
func (s span) wrapExactly(width int) (lines []line) {
	rest := s.text
	for {
		end, afterSpace, used := 0, 0, 0
		for end < len(rest) {
			cluster, _, w, _ := uniseg.FirstGraphemeClusterInString(rest[end:], -1)
			used += w
			if used > width && end > 0 {
				break
			}
			end += len(cluster)
			if cluster == " " && used > width/2 {
				afterSpace = end
			}
		}
		if end == len(rest) {
			return append(lines, line{{rest, s.style}})
		}
		end = cmp.Or(afterSpace, end)
		lines = append(lines, line{{rest[:end], s.style}})
		rest = rest[end:]
	}
}

// terminal is the operator's terminal, while a full-screen program controls it.
type terminal struct {
	tcell.Screen
	events chan tcell.Event
	colour bool
	// painted is the frame on the screen.
	painted []line
}

// takeTerminal returns a context that ends at a signal, and a function that restores the terminal.
func takeTerminal(ctx context.Context) (_ context.Context, t *terminal, restore func(), err error) {
	tcell.SetEncodingFallback(tcell.EncodingFallbackASCII)
	// Over SSH the remote host often has no terminfo entry for a newer terminal.
	info, err := tcell.LookupTerminfo(os.Getenv("TERM"))
	if err != nil {
		info, _ = tcell.LookupTerminfo("xterm-256color")
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT)
	screen, err := tcell.NewTerminfoScreenFromTtyTerminfo(nil, info)
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		stop()
		return nil, nil, nil, fmt.Errorf("cannot use the terminal: %w", err)
	}
	screen.EnablePaste()
	screen.RegisterRuneFallback('…', "~")
	t = &terminal{Screen: screen, events: make(chan tcell.Event, 64), colour: screen.Colors() > 0}
	go screen.ChannelEvents(t.events, ctx.Done())
	return ctx, t, func() {
		screen.Fini()
		stop()
	}, nil
}

// paint draws the lines that differ from the last frame.
func (t *terminal) paint(frame []line) {
	cols, _ := t.Size()
	changed := false
	for y, l := range frame {
		if y < len(t.painted) && slices.Equal(l, t.painted[y]) {
			continue
		}
		x := 0
		for _, s := range l {
			for rest, w := s.text, 0; rest != "" && x < cols; x += w {
				rest, w = t.Put(x, y, rest, t.adapt(s.style))
			}
		}
		changed = true
		for ; x < cols; x++ {
			t.Put(x, y, " ", plain)
		}
	}
	t.painted = frame
	if changed {
		t.Show()
	}
}

// adapt honours NO_COLOR, under which tcell would show a dark colour as inverse.
func (t *terminal) adapt(s tcell.Style) tcell.Style {
	if t.colour {
		return s
	}
	return s.Foreground(tcell.ColorDefault).Background(tcell.ColorDefault)
}

// invalidate makes the next paint draw every line.
func (t *terminal) invalidate() { t.painted = nil }

// keyName spells a key as `belay keys` does, or is empty.
func keyName(e *tcell.EventKey) string {
	switch k := e.Key(); {
	case k == tcell.KeyRune && e.Modifiers()&tcell.ModCtrl != 0:
		return "C-" + string(e.Rune())
	case k == tcell.KeyRune && e.Modifiers()&tcell.ModAlt != 0:
		return "M-" + string(e.Rune())
	case k == tcell.KeyRune:
		return string(e.Rune())
	case k >= tcell.KeyCtrlA && k <= tcell.KeyCtrlZ:
		return "C-" + string(rune('a'+k-tcell.KeyCtrlA))
	}
	return keyNames[e.Key()]
}

var keyNames = map[tcell.Key]string{
	tcell.KeyEnter: "Enter", tcell.KeyEsc: "Escape", tcell.KeyTab: "Tab", tcell.KeyBacktab: "BTab",
	tcell.KeyBackspace: "Backspace",
	tcell.KeyDelete:    "Delete", tcell.KeyUp: "Up", tcell.KeyDown: "Down", tcell.KeyLeft: "Left", tcell.KeyRight: "Right",
	tcell.KeyHome: "Home", tcell.KeyEnd: "End", tcell.KeyPgUp: "PageUp", tcell.KeyPgDn: "PageDown",
	tcell.KeyCtrlRightSq: "C-]", tcell.KeyGS: "C-]",
}
