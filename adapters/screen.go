package adapters

import (
	"slices"
	"strings"
)

// Screen is what a pane shows, as text with no escape sequences.
type Screen struct {
	// Lines are the rows from the top, each without trailing blanks. Empty
	// rows at the bottom are left out.
	Lines []string `json:"lines"`
	// Cursor is nil where the substrate does not tell.
	Cursor *Cursor `json:"cursor,omitempty"`
}

// Cursor is a cell of the screen, counted from 0.
type Cursor struct {
	X int `json:"x"`
	Y int `json:"y"`
}

// NewScreen makes a Screen from rows joined by newlines.
func NewScreen(text string, cursor *Cursor) Screen {
	lines := strings.Split(text, "\n")
	for i, l := range lines {
		lines[i] = strings.TrimRight(l, " \r")
	}
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return Screen{Lines: lines, Cursor: cursor}
}

// Text returns the rows joined by newlines.
func (s Screen) Text() string { return strings.Join(s.Lines, "\n") }

// Equal reports whether both screens have the same text and cursor.
func (s Screen) Equal(o Screen) bool {
	sameCursor := s.Cursor == o.Cursor || s.Cursor != nil && o.Cursor != nil && *s.Cursor == *o.Cursor
	return sameCursor && slices.Equal(s.Lines, o.Lines)
}
