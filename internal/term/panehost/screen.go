package panehost

import (
	"io"

	uv "github.com/charmbracelet/ultraviolet"

	"github.com/belay/belay/internal/term/paneproto"
)

// A Screen is a pane's emulator with no pane, on which a recording can be played.
type Screen struct{ t *terminal }

// NewScreen returns an empty Screen, which must be closed.
func NewScreen() Screen {
	t := newTerminal(fit(paneproto.Size{}))
	go t.answer(io.Discard)
	return Screen{t}
}

// Write takes valid UTF-8.
func (s Screen) Write(text string) { s.t.write(text, nil) }

// Resize changes the size, within the limits that a pane has.
func (s Screen) Resize(cols, rows int) {
	s.t.resize(fit(paneproto.Size{Cols: uint16(cols), Rows: uint16(rows)}))
}

// Rows returns the cells, down to the last row that has text.
func (s Screen) Rows() (rows [][]uv.Cell) {
	s.t.catchUp()
	used := 0
	for y := range s.t.Height() {
		row := make([]uv.Cell, s.t.Width())
		for x := range row {
			row[x] = *s.t.CellAt(x, y)
			if row[x].Content != " " {
				used = y + 1
			}
		}
		rows = append(rows, row)
	}
	return rows[:used]
}

// Close ends the goroutine that discards the answers to queries.
func (s Screen) Close() { s.t.close() }
