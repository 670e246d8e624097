package scrub

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A Blanker replaces known values in one stream of text, wherever its pieces cut them.
// Where values overlap, no part of either is left.
type Blanker struct {
	values []string // the longest first
	blanks map[string]string

	// held is the end of the stream so far, if a value starts like it.
	held string
	// covered is how many bytes at the start of held belong to last, the value that was blanked most recently.
	covered int
	last    string
}

// NewBlanker replaces each key of blanks with its value, also where a terminal has made CRLF of its LF.
func NewBlanker(blanks map[string]string) *Blanker {
	b := &Blanker{blanks: map[string]string{}}
	for value, blank := range blanks {
		b.blanks[value] = blank
		b.blanks[strings.ReplaceAll(value, "\n", "\r\n")] = blank
	}
	delete(b.blanks, "")
	b.values = slices.SortedFunc(maps.Keys(b.blanks), func(x, y string) int { return cmp.Compare(len(y), len(x)) })
	return b
}

// All blanks a whole text, which is no part of the stream.
func (b *Blanker) All(text string) string {
	apart := Blanker{values: b.values, blanks: b.blanks}
	return apart.replace(text, len(text))
}

// Next takes a piece, and returns what is safe to keep.
func (b *Blanker) Next(piece string) string {
	text := b.held + piece
	return b.replace(text, b.unfinishedAt(text))
}

// Rest returns what Next has held back, at the end of the stream.
func (b *Blanker) Rest() string { return b.replace(b.held, len(b.held)) }

// unfinishedAt returns where the text ends in an unfinished value, or its length.
func (b *Blanker) unfinishedAt(text string) int {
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

// A match is one place where a value is in a text.
type match struct {
	start int
	value string
}

// matches returns those that start before cut, in order. Of two that start together, the longer is first.
func (b *Blanker) matches(text string, cut int) []match {
	var found []match
	for _, value := range b.values {
		for from := 0; from < cut; {
			offset := strings.Index(text[from:], value)
			if offset < 0 || from+offset >= cut {
				break
			}
			found = append(found, match{from + offset, value})
			from += offset + 1
		}
	}
	slices.SortStableFunc(found, func(x, y match) int { return cmp.Compare(x.start, y.start) })
	return found
}

// replace blanks the values that start before cut, and holds what is left after it.
func (b *Blanker) replace(text string, cut int) string {
	var out strings.Builder
	done := b.covered
	for _, m := range b.matches(text, cut) {
		end := m.start + len(m.value)
		if end <= done {
			continue
		}
		if m.start > done {
			out.WriteString(text[done:m.start])
		}
		overlapsItself := m.start < done && m.value == b.last
		if !overlapsItself {
			out.WriteString(b.blanks[m.value])
		}
		done, b.last = end, m.value
	}
	b.held, b.covered = text[cut:], max(0, done-cut)
	return out.String() + text[min(done, cut):cut]
}
