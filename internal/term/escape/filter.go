package escape

import (
	"bytes"
	"io"
)

// A Filter passes a sandbox's output to a person's terminal, without the sequences that reach beyond the screen:
// titles, links, the clipboard, window operations, the printer, and all other strings.
type Filter struct {
	to       io.Writer
	lexer    Lexer[[]byte]
	kept     []byte
	modesSet bool
	// lead means that the first byte of a two-byte character is held back.
	lead bool
}

// NewFilter returns a Filter that writes to a terminal.
func NewFilter(to io.Writer) *Filter { return &Filter{to: to, lexer: Lexer[[]byte]{Strict: true}} }

// ModesSet reports whether the output has changed any of the terminal's modes.
func (f *Filter) ModesSet() bool { return f.modesSet }

func (f *Filter) Write(p []byte) (int, error) {
	f.kept = f.kept[:0]
	f.lexer.Feed(p, f.text, f.sequence)
	_, err := f.to.Write(f.kept)
	return len(p), err
}

// text drops the C1 controls, U+0080 to U+009F, with which some terminals also start a sequence.
func (f *Filter) text(p []byte) {
	const lead = 0xc2
	for _, c := range p {
		held := f.lead
		f.lead = c == lead
		switch {
		case f.lead, held && c >= 0x80 && c < 0xa0:
		case held && c >= 0xa0 && c < 0xc0:
			f.kept = append(f.kept, lead, c)
		default:
			f.kept = append(f.kept, c)
		}
	}
}

func (f *Filter) sequence(seq []byte) {
	intro, final := seq[1], seq[len(seq)-1]
	// ESC k starts a title for screen and tmux.
	if startsString(intro) || intro == 'k' || intro == '[' && (final == 't' || final == 'i') {
		return
	}
	if intro == '[' && (final == 'h' || final == 'l' || final == 'r' || bytes.ContainsAny(seq, "=> ")) {
		f.modesSet = true
	}
	f.kept = append(f.kept, seq...)
}
