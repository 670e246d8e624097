package panehost

import (
	"bytes"
	"fmt"
	"image/color"
	"maps"
	"slices"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/belay/belay/internal/term/paneproto"
)

func (t *terminal) cursor() paneproto.Point {
	t.catchUp()
	at := t.CursorPosition()
	return paneproto.Point{X: at.X, Y: at.Y}
}

// text returns the rows without trailing blanks, joined by newlines.
func (t *terminal) text() string {
	t.catchUp()
	var text []byte
	for y := range t.Height() {
		for x := range t.Width() {
			text = append(text, t.CellAt(x, y).Content...)
		}
		text = append(bytes.TrimRight(text, " "), '\n')
	}
	return string(bytes.TrimRight(text, "\n"))
}

func (t *terminal) rendering() *paneproto.Rendering {
	t.catchUp()
	r := paneproto.NewRendering("charmbracelet/x/vt", t.IsAltScreen())
	for y := range t.Height() {
		for x := range t.Width() {
			c := t.CellAt(x, y)
			if c.Content == "" || c.Content == " " {
				continue
			}
			r.VisibleCells = append(r.VisibleCells, paneproto.Cell{
				Point: paneproto.Point{X: x, Y: y}, Text: c.Content,
				Attrs: paneproto.Attrs{
					Fg: colorName(c.Style.Fg), Bg: colorName(c.Style.Bg), Bold: c.Style.Attrs&uv.AttrBold != 0,
					Underline: c.Style.Underline != uv.UnderlineNone, Inverse: c.Style.Attrs&uv.AttrReverse != 0,
				},
			})
		}
	}
	return r
}

func colorName(c color.Color) string {
	if c == nil {
		return "default"
	}
	if basic, ok := c.(ansi.BasicColor); ok && int(basic) < len(paneproto.Colors) {
		return paneproto.Colors[basic]
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}

// redraw returns output that makes any terminal of the same size match this one.
func (t *terminal) redraw() []byte {
	t.catchUp()
	b := bytes.NewBufferString(paneproto.ResetTerminal)
	paint(b, &t.screens[0], t.keyboard[0])
	if t.IsAltScreen() {
		b.WriteString("\x1b[?1049h")
		paint(b, &t.screens[1], t.keyboard[1])
	}
	at := t.cursor()
	region := t.screen().ScrollRegion()
	if region.Dy() < t.Height() {
		fmt.Fprintf(b, "\x1b[%d;%dr", region.Min.Y+1, region.Max.Y)
	}
	// Resets go first, because resetting one mouse mode turns off the others.
	for _, resets := range []bool{true, false} {
		for _, name := range slices.Sorted(maps.Keys(t.settings)) {
			if seq := t.settings[name]; strings.HasSuffix(seq, "l") == resets {
				b.WriteString(seq)
			}
		}
	}
	if t.settings["?6"] == "\x1b[?6h" {
		at.Y -= region.Min.Y
	}
	b.WriteString(ansi.CursorPosition(at.X+1, at.Y+1))
	if c := t.CellAt(t.Width()-1, t.cursor().Y); *t.wrapNext && c.Width == 1 {
		b.WriteString(c.Style.Styled(c.Content)) // so that the next character wraps there too
	}
	pen := t.screen().Cursor().Pen
	b.WriteString(pen.String())
	return []byte(strings.Map(harmless, b.String()))
}

// paint erases row by row, because some terminals add a cleared screen to their scrollback.
func paint(b *bytes.Buffer, s *vt.Screen, keyboard []string) {
	line := make(uv.Line, s.Width())
	for y := range s.Height() {
		for x := range line {
			line[x] = *s.CellAt(x, y)
		}
		b.WriteString(ansi.CursorPosition(1, y+1) + ansi.EraseEntireLine + line.Render())
	}
	x, y := s.CursorPosition()
	b.WriteString(ansi.CursorPosition(x+1, y+1) + strings.Join(keyboard, ""))
}
