package escape

import (
	"bytes"
	"unicode/utf8"
)

// maxDraft bounds what is kept of a draft: its end.
const maxDraft = 4 << 10

// Draft is what is known of an unfinished line.
type Draft struct {
	// Text is the end of what was typed since the line was last entered or cleared.
	Text string
	// Unsure means that a line editor may hold something else: a key has edited
	// the line or brought back an earlier one, or a send has failed.
	Unsure bool
	// Stray means that a key that is no text has been pressed. With no line editor, its bytes are in the line.
	Stray bool
}

// Input follows what is typed at an agent, to know whether a line is left unfinished.
type Input struct {
	draft         []byte
	unsure, stray bool
	// moved means that the cursor may be short of the line's end, and Ctrl-U would leave the rest.
	moved   bool
	pasting bool
	lexer   lexer
}

// Draft returns what is known of the line.
func (in *Input) Draft() Draft { return Draft{string(in.draft), in.unsure, in.stray} }

// Leave notes that text was left in the box by other means.
func (in *Input) Leave() { in.unsure = true }

// Feed reads one read's worth of input, and reports whether it held a key, as
// against a terminal's answers and its focus and mouse reports.
func (in *Input) Feed(p []byte) (keys bool) {
	in.lexer.feed(p, func(text []byte) {
		keys = true
		for _, c := range text {
			in.press(c)
		}
	}, func(intro byte, body []byte) {
		switch {
		case intro != '[' && intro != 'O':
			if !bytes.ContainsRune([]byte(`]P_^X\`), rune(intro)) {
				keys = true
				in.edit()
			}
		case string(body) == "200~" || string(body) == "201~":
			keys, in.pasting = true, body[2] == '0'
		case string(body) == "A":
			keys, in.unsure, in.stray = true, true, true
		case string(body) == "F" || string(body) == "4~":
			keys, in.moved, in.stray = true, false, true
		case bytes.ContainsAny(body[len(body)-1:], "ABCDFHPQSZ~u") && body[0] != '?':
			keys = true
			in.edit()
		}
	})
	// A terminal writes a sequence whole, so an unfinished one was Escape or an Alt key.
	if in.lexer.intro != 0 && len(in.lexer.body) == 0 || in.lexer.intro == esc {
		in.lexer.intro, keys = 0, true
	}
	if over := len(in.draft) - maxDraft; over > 0 {
		in.draft = bytes.Clone(in.draft[over:])
	}
	return keys
}

func (in *Input) press(c byte) {
	const ctrlC, ctrlE, ctrlP, ctrlR, ctrlU, ctrlY, backspace, del = 0x03, 0x05, 0x10, 0x12, 0x15, 0x19, 0x08, 0x7f
	switch {
	case in.pasting || c >= ' ' && c != del:
		in.draft = append(in.draft, c)
	case c == '\t':
		in.draft, in.unsure = append(in.draft, c), in.unsure || len(in.draft) > 0
	case c == '\r' || c == '\n' || c == ctrlC:
		in.draft, in.unsure, in.stray, in.moved = nil, false, false, false
	case c == ctrlU:
		in.draft, in.unsure, in.stray = nil, in.moved, false
	case c == backspace || c == del:
		_, size := utf8.DecodeLastRune(in.draft)
		in.draft = in.draft[:len(in.draft)-size]
	case c == ctrlE:
		in.moved, in.stray = false, true
	case c == ctrlP || c == ctrlR || c == ctrlY:
		in.unsure, in.stray = true, true
	default:
		in.edit()
	}
}

// edit takes a key that may move the cursor or change the line, if there is one.
func (in *Input) edit() {
	if in.stray = true; len(in.draft) > 0 || in.unsure {
		in.unsure, in.moved = true, true
	}
}
