package main

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/term/paneproto"
)

var csi = regexp.MustCompile(`^\x1b\[([0-?]*)[ -/]*([@-~])`)

// screen is the real daemon's emulator, without colours: ASCII and a few CSI
// sequences. The text of any other sequence, or of one cut by a read, is printed.
type screen struct {
	cols     int
	rows     [][]byte
	main     [][]byte // set while the alternate screen shows
	x, y     int
	scrolled int
	sequence uint64
}

func (s *screen) blank(n int) (rows [][]byte) {
	for range n {
		rows = append(rows, bytes.Repeat([]byte(" "), s.cols))
	}
	return rows
}

func (s *screen) resize(size paneproto.Size) {
	s.cols = int(size.Cols)
	rows := s.blank(int(size.Rows))
	for y := range min(len(rows), len(s.rows)) {
		copy(rows[y], s.rows[y])
	}
	s.rows = rows
	s.move(s.x, s.y)
	s.sequence++
}

func (s *screen) move(x, y int) { s.x, s.y = max(0, min(x, s.cols-1)), max(0, min(y, len(s.rows)-1)) }

func (s *screen) feed(data []byte) {
	for ; len(data) > 0; data = data[1:] {
		s.sequence++
		switch c := data[0]; {
		case c == 0x1b:
			if m := csi.FindSubmatch(data); m != nil {
				s.control(string(m[1]), m[2][0])
				data = data[len(m[0])-1:]
			}
		case c == '\r':
			s.x = 0
		case c == '\n':
			s.newline()
		case c == '\b':
			s.move(s.x-1, s.y)
		case c == '\t':
			s.feed([]byte("    "))
		case c >= ' ' && c <= '~':
			if s.x == s.cols {
				s.newline()
			}
			s.rows[s.y][s.x] = c
			s.x++
		}
	}
}

func (s *screen) newline() {
	if s.y == len(s.rows)-1 {
		s.rows = append(s.rows[1:], s.blank(1)...)
		s.scrolled++
	}
	s.move(0, s.y+1)
}

func (s *screen) control(params string, final byte) {
	first, second, _ := strings.Cut(params, ";")
	n, _ := strconv.Atoi(first)
	m, _ := strconv.Atoi(second)
	switch step := max(n, 1); {
	case final == 'A':
		s.move(s.x, s.y-step)
	case final == 'B':
		s.move(s.x, s.y+step)
	case final == 'C':
		s.move(s.x+step, s.y)
	case final == 'D':
		s.move(s.x-step, s.y)
	case final == 'H' || final == 'f':
		s.move(m-1, n-1)
	case final == 'K':
		copy(s.rows[s.y][s.x:], s.blank(1)[0])
	case final == 'J' && (params == "" || params == "2"):
		s.clear()
	case final == 'h' && params == "?1049" && s.main == nil:
		s.main = s.rows
		s.clear()
	case final == 'l' && params == "?1049" && s.main != nil:
		if len(s.main) != len(s.rows) || len(s.main[0]) != s.cols {
			panic("the pane was resized on the alternate screen")
		}
		s.main, s.rows = nil, s.main
	}
}

func (s *screen) clear() {
	s.rows = s.blank(len(s.rows))
	s.x, s.y = 0, 0
}

func (s *screen) snapshot(id string, process paneproto.Process) paneproto.Snapshot {
	r := paneproto.NewRendering("libghostty-vt-substitution-contract", s.main != nil)
	r.ScrollbackRange.Last = s.scrolled
	var lines []string
	for y, row := range s.rows {
		lines = append(lines, cmp.Or(strings.TrimRight(string(row), " "), " "))
		for x, c := range row {
			if c != ' ' {
				attrs := paneproto.Attrs{Fg: "default", Bg: "default"}
				cell := paneproto.Cell{Point: paneproto.Point{X: x, Y: y}, Text: string(c), Attrs: attrs}
				r.VisibleCells = append(r.VisibleCells, cell)
			}
		}
	}
	return paneproto.Snapshot{
		Schema: paneproto.SnapshotSchema, PaneID: id, Sequence: s.sequence, Process: process, Rendering: r,
		Dimensions: paneproto.Size{Cols: uint16(s.cols), Rows: uint16(len(s.rows))}, Cursor: paneproto.Point{X: s.x, Y: s.y},
		VisibleText: strings.TrimRight(strings.Join(lines, "\n"), " \n"),
	}
}
