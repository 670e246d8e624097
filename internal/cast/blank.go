package cast

import (
	"maps"
	"slices"
	"strings"
)

// A Blanker replaces values in one stream of text, wherever its pieces cut them.
type Blanker struct {
	values []string // the longest first
	blanks map[string]string
	// held is the end of the stream so far, if a value starts like it.
	held string
}

// NewBlanker replaces each key of blanks with its value, also where a terminal has made CRLF of its LF.
func NewBlanker(blanks map[string]string) *Blanker {
	b := &Blanker{blanks: map[string]string{}}
	for value, blank := range blanks {
		b.blanks[value], b.blanks[strings.ReplaceAll(value, "\n", "\r\n")] = blank, blank
	}
	b.values = slices.SortedFunc(maps.Keys(b.blanks), func(a, b string) int { return len(b) - len(a) })
	return b
}

// Next takes a piece, and returns what is safe to keep.
func (b *Blanker) Next(piece string) string {
	text := b.held + piece
	return b.replace(text, b.doubtful(text))
}

// Rest returns what Next has held back, at the end of the stream.
func (b *Blanker) Rest() string { return b.replace(b.held, len(b.held)) }

// doubtful returns where the text ends in an unfinished value, or its length.
func (b *Blanker) doubtful(text string) int {
	cut := len(text)
	for _, value := range b.values {
		for i := max(0, len(text)-len(value)+1); i < cut; i++ {
			if text[i] == value[0] && strings.HasPrefix(value, text[i:]) {
				cut = i
			}
		}
	}
	return cut
}

// replace blanks the values that start before cut, and holds what is left after it.
func (b *Blanker) replace(text string, cut int) string {
	var out strings.Builder
	// next is where each value is found next, so that the text is searched once for each.
	next := slices.Repeat([]int{-1}, len(b.values))
	for from := 0; ; {
		first, found := cut, ""
		for i, value := range b.values {
			if next[i] < from {
				if next[i] = len(text); strings.Contains(text[from:], value) {
					next[i] = from + strings.Index(text[from:], value)
				}
			}
			if next[i] < first {
				first, found = next[i], value
			}
		}
		if found == "" {
			if b.held = text[cut:]; from == 0 {
				return text[:cut]
			}
			return out.String() + text[from:cut]
		}
		out.WriteString(text[from:first])
		out.WriteString(b.blanks[found])
		if from = first + len(found); from > cut {
			cut = from + b.doubtful(text[from:])
		}
	}
}
