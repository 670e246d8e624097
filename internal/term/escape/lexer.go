package escape

import (
	"bytes"
	"cmp"
	"strings"
)

const (
	esc = 0x1b
	bel = 0x07
	// can and sub abandon a sequence.
	can = 0x18
	sub = 0x1a

	// maxSequence is the default for Lexer.Limit.
	maxSequence = 8 << 10
	// unfinished stands for the length of a sequence whose end has not arrived.
	unfinished = -1
)

// A Lexer splits a stream into text and escape sequences, however the stream was cut into reads.
// The parser of x/ansi will not do: it takes the byte 0x9c inside a UTF-8 title for the end of the title.
//
// By default it also reads keys: ESC O starts a sequence as ESC [ does, and ESC with any other byte is an Alt key.
// It accepts stray bytes inside a control sequence, and ends a string at any ESC.
type Lexer[T string | []byte] struct {
	// Strict accepts only well-formed ECMA-48 sequences. Use it for sequences that are passed on to a terminal.
	Strict bool
	// Limit is the length of the longest sequence that is reported. Zero means 8 KiB.
	Limit int

	held []byte // an unfinished sequence
}

// InSequence reports whether the stream so far ends inside a sequence.
func (l *Lexer[T]) InSequence() bool { return len(l.held) > 0 }

// Feed calls text with each run of text, and sequence with each sequence, from its ESC on. It drops a sequence that is
// abandoned or too long. A byte slice is valid only during the call.
func (l *Lexer[T]) Feed(s T, text, sequence func(T)) {
	if l.InSequence() {
		joined := append(l.held, s...)
		s = T(joined)
		l.held = joined[:0]
	}
	limit := cmp.Or(l.Limit, maxSequence)
	for len(s) > 0 {
		if s[0] != esc {
			n := textLength(s)
			text(s[:n])
			s = s[n:]
			continue
		}
		n, whole := l.sequenceLength(s)
		if n == unfinished {
			l.hold(s, limit)
			return
		}
		if whole && n <= limit {
			sequence(s[:n])
		}
		s = s[n:]
	}
}

// hold keeps an unfinished sequence. Of one that is too long, it keeps the start and the last byte.
func (l *Lexer[T]) hold(s T, limit int) {
	last := s[len(s)-1]
	l.held = append(l.held[:0], s[:min(len(s)-1, limit)]...)
	l.held = append(l.held, last)
}

// textLength returns the number of bytes before the first ESC.
func textLength[T string | []byte](s T) int {
	var n int
	switch s := any(s).(type) {
	case string:
		n = strings.IndexByte(s, esc)
	case []byte:
		n = bytes.IndexByte(s, esc)
	}
	if n < 0 {
		return len(s)
	}
	return n
}

// sequenceLength measures the sequence that s starts with. A sequence that is not whole was abandoned.
func (l *Lexer[T]) sequenceLength(s T) (n int, whole bool) {
	if len(s) < 2 {
		return unfinished, false
	}
	switch intro := s[1]; {
	case intro == '[', intro == 'O' && !l.Strict:
		return l.lengthToFinal(s, 2, '@')
	case startsString(intro):
		return l.stringLength(s)
	case l.Strict:
		return l.lengthToFinal(s, 1, '0')
	case intro == esc:
		return 1, false
	default:
		return 2, intro != can && intro != sub
	}
}

// startsString reports whether ESC and intro start an OSC, DCS, APC, PM or SOS string.
func startsString(intro byte) bool {
	return intro == ']' || intro == 'P' || intro == '_' || intro == '^' || intro == 'X'
}

// lengthToFinal measures a sequence that ends at the first printable byte, at or after from, not below lowestFinal.
func (l *Lexer[T]) lengthToFinal(s T, from int, lowestFinal byte) (n int, whole bool) {
	for i := from; i < len(s); i++ {
		switch c := s[i]; {
		case c >= ' ' && c <= '~':
			if c >= lowestFinal {
				return i + 1, true
			}
		case c == esc || l.Strict:
			return i, false
		case c == can || c == sub:
			return i + 1, false
		}
	}
	return unfinished, false
}

// stringLength measures a string, which ends in BEL or ESC \.
func (l *Lexer[T]) stringLength(s T) (n int, whole bool) {
	for i := 2; i < len(s); i++ {
		switch s[i] {
		case bel:
			return i + 1, true
		case can, sub:
			return i + 1, false
		case esc:
			switch {
			case !l.Strict:
				return i, true // ESC \ follows as a sequence of its own
			case i+1 == len(s):
				return unfinished, false
			case s[i+1] == '\\':
				return i + 2, true
			}
			return i, false
		}
	}
	return unfinished, false
}
