package tui

import (
	"context"
	"fmt"
	"image/color"
	"time"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/gdamore/tcell/v2"

	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/term/panehost"
)

const (
	seekStep = 5 * time.Second
	minSpeed = 1.0 / 16
	maxSpeed = 1024
)

// A Recording is what [Replay] plays, and how.
type Recording struct {
	Title string
	// Events must not be empty.
	Events []recording.Event
	Speed  float64
	// MaxPause, unless it is zero, cuts longer silences short.
	MaxPause time.Duration
}

// player draws a recording on an emulator, so that none of its sequences reaches the terminal.
type player struct {
	Recording
	screen panehost.Screen
	// played is how many events the screen has been given. at is the position in the recording.
	played int
	at     time.Duration
	paused bool
}

// Replay plays a recording on the controlling terminal, and holds its last screen until the operator quits.
func Replay(ctx context.Context, r Recording) error {
	ctx, term, restore, err := takeTerminal(ctx)
	if err != nil {
		return err
	}
	defer restore()
	p := newPlayer(r)
	defer func() { p.screen.Close() }()
	for last := time.Now(); ; {
		term.paint(p.frame(term.Size()))
		var tick <-chan time.Time
		if !p.paused && p.played < len(p.Events) {
			tick = time.After(frameInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case now := <-tick:
			p.seek(p.at + time.Duration(float64(now.Sub(last))*p.Speed))
			last = now
		case e := <-term.events:
			switch last = time.Now(); e := e.(type) {
			case nil, *tcell.EventError:
				return nil
			case *tcell.EventResize:
				term.invalidate()
			case *tcell.EventKey:
				if !p.press(keyName(e)) {
					return nil
				}
			}
		}
	}
}

func newPlayer(r Recording) *player {
	var recorded, played time.Duration
	for i, e := range r.Events {
		pause := max(0, e.At-recorded)
		if r.MaxPause > 0 {
			pause = min(pause, r.MaxPause)
		}
		recorded = e.At
		played = played + pause
		r.Events[i].At = played
	}
	r.Speed = min(max(r.Speed, minSpeed), maxSpeed)
	p := &player{Recording: r, screen: panehost.NewScreen()}
	p.seek(0)
	return p
}

func (p *player) length() time.Duration { return p.Events[len(p.Events)-1].At }

// seek goes back by playing from the start.
func (p *player) seek(to time.Duration) {
	if to < p.at {
		p.screen.Close()
		p.screen = panehost.NewScreen()
		p.played = 0
	}
	p.at = min(max(to, 0), p.length())
	for ; p.played < len(p.Events) && p.Events[p.played].At <= p.at; p.played++ {
		if e := p.Events[p.played]; e.Cols > 0 {
			p.screen.Resize(e.Cols, e.Rows)
		} else {
			p.screen.Write(e.Text)
		}
	}
}

func (p *player) press(key string) (keepPlaying bool) {
	switch key {
	case " ":
		p.paused = !p.paused
	case "Right", "l":
		p.seek(p.at + seekStep)
	case "Left", "h":
		p.seek(p.at - seekStep)
	case "Home", "g":
		p.seek(0)
	case "End", "G":
		p.seek(p.length())
	case "+", "=":
		p.Speed = min(2*p.Speed, maxSpeed)
	case "-":
		p.Speed = max(p.Speed/2, minSpeed)
	case "q", "Escape", "C-c", "C-]":
		return false
	}
	return true
}

// frame shows the foot of a screen that is taller than the terminal.
func (p *player) frame(cols, rows int) (lines []line) {
	room := max(rows-1, 0)
	cells := p.screen.Rows()
	for _, row := range cells[max(0, len(cells)-room):] {
		var l line
		for _, cell := range row {
			l = append(l, styled(styleOf(cell.Style), cell.Content))
		}
		lines = append(lines, l)
	}
	state := fmt.Sprintf("%gx", p.Speed)
	if p.played == len(p.Events) {
		state = "end"
	} else if p.paused {
		state = "paused"
	}
	status := fmt.Sprintf(" %s  %s/%s  %s   q quit  Space pause  Left Right seek  + - speed", p.Title, clock(p.at),
		clock(p.length()), state)
	return append(fitHeight(room, lines), line{styled(inverse, status).fit(cols)})
}

func clock(d time.Duration) string {
	return fmt.Sprintf("%d:%02d", d/time.Minute, d%time.Minute/time.Second)
}

func styleOf(s uv.Style) tcell.Style {
	return plain.Foreground(colourOf(s.Fg)).Background(colourOf(s.Bg)).Underline(s.Underline != uv.UnderlineNone).
		Bold(s.Attrs&uv.AttrBold != 0).Dim(s.Attrs&uv.AttrFaint != 0).Italic(s.Attrs&uv.AttrItalic != 0).
		Reverse(s.Attrs&uv.AttrReverse != 0)
}

func colourOf(c color.Color) tcell.Color {
	switch c := c.(type) {
	case nil:
		return tcell.ColorDefault
	case ansi.BasicColor:
		return tcell.PaletteColor(int(c))
	case ansi.IndexedColor:
		return tcell.PaletteColor(int(c))
	}
	return tcell.FromImageColor(c)
}
