package escape

import "bytes"

const (
	esc = 0x1b
	bel = 0x07
	// maxSequence bounds what is kept of a sequence; a longer one is dropped.
	maxSequence = 8 << 10
)

// lexer splits a stream into text and escape sequences, however it was cut into reads.
type lexer struct {
	// intro is 0 in text, esc just after ESC, and else the byte that followed it.
	intro byte
	body  []byte
}

// feed calls text for each run of text, and sequence with each sequence's
// intro and body. A control sequence's body ends in its final byte.
func (l *lexer) feed(p []byte, text func([]byte), sequence func(intro byte, body []byte)) {
	end := func() {
		if len(l.body) < maxSequence {
			sequence(l.intro, l.body)
		}
		l.intro = 0
	}
	for len(p) > 0 {
		if l.intro == 0 {
			before, after, found := bytes.Cut(p, []byte{esc})
			if len(before) > 0 {
				text(before)
			}
			if p = after; found {
				l.intro = esc
			}
			continue
		}
		c := p[0]
		p = p[1:]
		control := l.intro == '[' || l.intro == 'O'
		switch {
		case c == 0x18 || c == 0x1a: // CAN and SUB abandon a sequence
			l.intro = 0
		case c == esc:
			if !control && l.intro != esc {
				end() // a string ends at the ESC of its terminator
			}
			l.intro = esc
		case l.intro == esc:
			if l.intro, l.body = c, l.body[:0]; !bytes.ContainsRune([]byte("[O]P_^X"), rune(c)) {
				end()
			}
		case c == bel && !control:
			end()
		default:
			if len(l.body) < maxSequence {
				l.body = append(l.body, c)
			}
			if control && c >= 0x40 && c <= 0x7e {
				end()
			}
		}
	}
}
