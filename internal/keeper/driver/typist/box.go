package typist

import (
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/adapters"
)

// A generic program has no input box that a profile could describe. This file
// finds one from what typing did to the screen.

// squeeze keeps only what any substrate's screen shows wherever a line wraps.
func squeeze(s string) string {
	return strings.Map(func(c rune) rune {
		if c > unicode.MaxASCII || c <= ' ' || c == '|' {
			return -1
		}
		return c
	}, s)
}

// tail is as much of the end of a text's last line as identifies it on a screen.
func tail(text string) string {
	text = strings.TrimRight(text, "\n")
	s := squeeze(text[strings.LastIndexAny(text, "\r\n")+1:])
	return s[max(0, len(s)-16):]
}

func row(s adapters.Screen, y int) string {
	if y < 0 || y >= len(s.Lines) {
		return ""
	}
	return s.Lines[y]
}

// inputRow is the cursor's row, or the last where the substrate does not tell.
func inputRow(s adapters.Screen) int {
	if s.Cursor != nil {
		return s.Cursor.Y
	}
	return len(s.Lines) - 1
}

// endsInput reports whether the input row ends with the text.
func endsInput(s adapters.Screen, text string) bool {
	y, want := inputRow(s), tail(text)
	return want != "" && row(s, y) != "" && strings.HasSuffix(squeeze(row(s, y-1)+row(s, y)), want)
}

// showsTyped reports whether the screen may still hold what a person typed. It
// does not if the program took the keys as commands, or has cleared its line.
func showsTyped(s adapters.Screen, typed string) bool {
	want := tail(typed)
	if len(want) < 3 {
		// Too short to look for anywhere but just before the cursor.
		return typed != "" && (want == "" || endsInput(s, typed))
	}
	y := inputRow(s)
	shows := func(text string) bool { return strings.Contains(squeeze(text), want) }
	below := s.Lines[min(max(y+1, 0), len(s.Lines)):]
	return shows(row(s, y-1)+row(s, y)+row(s, y+1)) && row(s, y) != "" || slices.ContainsFunc(below, shows)
}

// echo is what a paste did to the screen.
type echo struct {
	before, screen adapters.Screen
	// row shows the text, or is -1 if nothing does.
	row int
}

func findEcho(text string, before, after adapters.Screen) echo {
	e := echo{before, after, -1}
	y, want := inputRow(after), tail(text)
	if endsInput(after, text) {
		e.row = y
		return e
	}
	for i, line := range after.Lines {
		above := row(after, i-1)
		endsHere := want != "" && strings.Contains(squeeze(above+line), want) && !strings.Contains(squeeze(above), want)
		if line != row(before, i) && endsHere {
			e.row = i
		}
	}
	if e.row < 0 && !after.Equal(before) && (row(after, y) != row(before, y) || y != inputRow(before)) {
		e.row = y // a label for the paste, or text that this screen cannot show
	}
	return e
}

// bare is a row without its margins and the sides of a box.
func bare(row string) string { return strings.Trim(row, " \u00a0|│┃║") }

// parked means that the cursor is not kept in the box, so it tells nothing.
func (e echo) parked() bool { return e.row != inputRow(e.screen) }

// inBox reports whether the screen shows the text as it was, still waiting for Enter.
func (e echo) inBox(now adapters.Screen) bool {
	switch text := row(e.screen, e.row); {
	case e.row < 0 || bare(text) == "":
		return false
	case e.parked():
		grown := bare(row(now, e.row+1)) == "" && bare(row(e.screen, e.row+1)) != ""
		return row(now, e.row) == text && !grown
	default:
		return row(now, inputRow(now)) == text
	}
}

// left reports whether the screen shows that the input has left the box. A
// change alone does not: Enter may have broken the line, or brought up a hint.
func (e echo) left(now adapters.Screen) bool {
	if e.row < 0 {
		return !slices.Equal(now.Lines, e.screen.Lines)
	}
	// at is the last row that shows the text, which may have moved.
	at := -1
	text := bare(row(e.screen, e.row))
	for y, line := range now.Lines {
		if text != "" && strings.HasPrefix(bare(line), text) {
			at = y
		}
	}
	y := inputRow(now)
	prompt := bare(row(e.before, inputRow(e.before)))
	switch {
	case now.Equal(e.screen) || e.inBox(now):
		return false
	case e.parked():
		// What the paste had replaced, such as the empty box, is back.
		return at < 0 || slices.ContainsFunc(e.before.Lines, func(l string) bool {
			return bare(l) != "" && !slices.Contains(e.screen.Lines, l) && slices.Contains(now.Lines, l)
		})
	case at < 0:
		// The box may hold it still, under another label.
		rest, same := strings.CutPrefix(bare(row(now, y)), prompt)
		return prompt == "" || !same || rest == ""
	case y < at:
		return bare(row(now, y)) == prompt
	default:
		between := now.Lines[at+1 : min(y+1, len(now.Lines))]
		return slices.ContainsFunc(between, func(l string) bool { return bare(l) != "" })
	}
}
