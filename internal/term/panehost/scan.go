package panehost

import "strings"

const (
	esc = 0x1b
	bel = 0x07
	// sequenceLimit is the longest escape sequence that is kept. A longer one is skipped.
	sequenceLimit = 4 << 10
)

// A scanner cuts output into runs of text and whole escape sequences. The
// emulator's own parser will not do: it takes the byte 0x9c inside a UTF-8
// title for the title's end, and prints the rest.
type scanner struct {
	held string // an unfinished sequence
}

func (sc *scanner) scan(s string, token func(string)) {
	s, sc.held = sc.held+s, ""
	for s != "" {
		n, whole := strings.IndexByte(s, esc), true
		if n < 0 {
			n = len(s)
		} else if n == 0 {
			n, whole = sequenceEnd(s)
		}
		if n < 0 {
			sc.hold(s)
			return
		}
		if whole && (s[0] != esc || n <= sequenceLimit) {
			token(s[:n])
		}
		s = s[n:]
	}
}

// hold keeps no more of a sequence than shows it to be too long.
func (sc *scanner) hold(s string) {
	if len(s) > sequenceLimit+1 {
		s = s[:sequenceLimit] + s[len(s)-1:]
	}
	sc.held = s
}

// sequenceEnd returns the length of the sequence that s starts with, or -1 if
// it needs more. One that is not whole was broken off by the byte that follows.
func sequenceEnd(s string) (n int, whole bool) {
	if len(s) < 2 {
		return -1, false
	}
	from, final := 1, byte('0')
	switch s[1] {
	case ']', 'P', '_', '^', 'X':
		return stringEnd(s)
	case '[':
		from, final = 2, '@'
	}
	for i := from; i < len(s); i++ {
		if s[i] < ' ' || s[i] > '~' {
			return i, false
		} else if s[i] >= final {
			return i + 1, true
		}
	}
	return -1, false
}

func stringEnd(s string) (n int, whole bool) {
	for i := 2; i < len(s); i++ {
		switch s[i] {
		case bel:
			return i + 1, true
		case 0x18, 0x1a: // CAN and SUB
			return i + 1, false
		case esc:
			if i+1 == len(s) {
				return -1, false
			} else if s[i+1] == '\\' {
				return i + 2, true
			}
			return i, false
		}
	}
	return -1, false
}
