package panehost

import (
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/belay/belay/internal/store/recording"
)

const (
	// MaxScrollback is how many lines Scrollback returns at most.
	MaxScrollback = 10_000
	// scrollbackOutput is how many bytes from the end of a recording it plays.
	scrollbackOutput = 8 << 20
)

// A History is the lines that have scrolled off the top of a terminal, and then those on its screen.
type History struct {
	Lines []string
	// Cut means that earlier lines may be missing because of a limit.
	Cut bool
	// Alternate means that the program draws on the alternate screen, off which nothing scrolls.
	Alternate bool
}

// Scrollback plays a recording, and returns its History. As in a terminal, a program can erase that.
func Scrollback(events []recording.Event) History {
	var lines []string
	var cut bool
	s := NewScreen()
	defer s.Close()
	// The emulator keeps about 100 bytes for a cell, so its lines are moved here after each write.
	scrolled := vt.NewScrollback(MaxScrollback)
	s.t.screens[0].SetScrollback(scrolled)
	s.t.RegisterCsiHandler('J', func(params ansi.Params) bool {
		if n, _, _ := params.Param(0, 0); n == 3 {
			scrolled.Clear()
			lines, cut = nil, false
		}
		return s.t.eraseDisplay(params)
	})
	first := firstToPlay(events)
	cut = first > 0
	for i, e := range events {
		if e.Cols > 0 {
			s.Resize(e.Cols, e.Rows)
		} else if i >= first {
			s.t.write(e.Text, &strings.Builder{}) // with no viewer, it would skip the lines that scroll away
		}
		for _, line := range scrolled.Lines() {
			lines = append(lines, lineText(line))
		}
		scrolled.Clear()
		if extra := len(lines) - MaxScrollback; extra > 0 {
			lines, cut = lines[extra:], true
		}
	}
	for _, row := range s.Rows() {
		lines = append(lines, lineText(row))
	}
	extra := max(0, len(lines)-MaxScrollback)
	return History{Lines: lines[extra:], Cut: cut || extra > 0, Alternate: s.t.IsAltScreen()}
}

func firstToPlay(events []recording.Event) int {
	size := 0
	for i := len(events) - 1; i >= 0; i-- {
		size += len(events[i].Text)
		if size > scrollbackOutput {
			return i
		}
	}
	return 0
}

func lineText(cells []uv.Cell) string {
	var text strings.Builder
	for _, c := range cells {
		text.WriteString(c.Content)
	}
	return strings.TrimRight(text.String(), " ")
}
