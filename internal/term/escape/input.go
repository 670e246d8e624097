package escape

import (
	"bytes"
	"unicode/utf8"
)

// maxDraft is how many bytes are kept, from the end of a draft.
const maxDraft = 4 << 10

// Draft is what is known of an unfinished line.
type Draft struct {
	// Text is the end of what was typed since the line was last entered or cleared.
	Text string
	// Unsure means that a line editor may hold something else: a key has edited
	// the line or brought back an earlier one, or a send has failed.
	Unsure bool
	// Stray means that a key other than text was pressed. Without a line editor, its bytes are in the line.
	Stray bool
}

// Input follows what is typed at an agent, to know whether a line is left unfinished.
type Input struct {
	draft         []byte
	unsure, stray bool
	// moved means that the cursor may be short of the line's end, and Ctrl-U would leave the rest.
	moved   bool
	pasting bool
	lexer   Lexer[[]byte]
}

// Draft returns what is known of the line.
func (in *Input) Draft() Draft { return Draft{string(in.draft), in.unsure, in.stray} }

// Leave notes that text was left in the box by other means.
func (in *Input) Leave() { in.unsure = true }

// Feed reads one read's worth of input, and reports whether it held a key.
// A terminal's answers and its focus and mouse reports are not keys.
func (in *Input) Feed(p []byte) (keys bool) {
	in.lexer.Feed(p, func(text []byte) {
		keys = true
		for _, c := range text {
			in.press(c)
		}
	}, func(seq []byte) {
		if in.sequence(seq[1], seq[2:]) {
			keys = true
		}
	})
	// A terminal writes a sequence whole, so the first two bytes alone were Escape or an Alt key.
	if in.lexer.InSequence() && len(in.lexer.held) <= 2 {
		in.lexer.held = nil
		keys = true
	}
	if over := len(in.draft) - maxDraft; over > 0 {
		in.draft = bytes.Clone(in.draft[over:])
	}
	return keys
}

// sequence applies an escape sequence, and reports whether it was a key. intro is the byte after ESC.
func (in *Input) sequence(intro byte, body []byte) (key bool) {
	switch {
	case startsString(intro) || intro == '\\':
		return false
	case intro != '[' && intro != 'O': // an Alt key
		in.edit()
	case string(body) == "200~":
		in.pasting = true
	case string(body) == "201~":
		in.pasting = false
	case string(body) == "A": // Up
		in.recall()
	case string(body) == "F" || string(body) == "4~": // End
		in.moveToEnd()
	case bytes.ContainsAny(body[len(body)-1:], "ABCDFHPQSZ~u") && body[0] != '?':
		in.edit()
	default:
		return false
	}
	return true
}

const (
	ctrlC     = 0x03
	ctrlE     = 0x05
	backspace = 0x08
	ctrlP     = 0x10
	ctrlR     = 0x12
	ctrlU     = 0x15
	ctrlY     = 0x19
	del       = 0x7f
)

func (in *Input) press(c byte) {
	switch {
	case in.pasting || c >= ' ' && c != del:
		in.draft = append(in.draft, c)
	case c == '\t':
		in.unsure = in.unsure || len(in.draft) > 0
		in.draft = append(in.draft, c)
	case c == '\r' || c == '\n' || c == ctrlC:
		in.moved = false
		in.clearToCursor()
	case c == ctrlU:
		in.clearToCursor()
	case c == backspace || c == del:
		_, size := utf8.DecodeLastRune(in.draft)
		in.draft = in.draft[:len(in.draft)-size]
	case c == ctrlE:
		in.moveToEnd()
	case c == ctrlP || c == ctrlR || c == ctrlY:
		in.recall()
	default:
		in.edit()
	}
}

// clearToCursor empties the draft. Text may be left after a cursor that has moved.
func (in *Input) clearToCursor() {
	in.draft = nil
	in.unsure = in.moved
	in.stray = false
}

func (in *Input) moveToEnd() {
	in.moved = false
	in.stray = true
}

// recall applies a key that may bring back earlier text.
func (in *Input) recall() {
	in.unsure = true
	in.stray = true
}

// edit applies a key that may move the cursor or change the line, if the line has any text.
func (in *Input) edit() {
	in.stray = true
	if len(in.draft) > 0 || in.unsure {
		in.unsure = true
		in.moved = true
	}
}
