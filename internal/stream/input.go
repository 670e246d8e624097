package stream

import (
	"bytes"
	"unicode/utf8"
)

// maxDraft bounds what is kept of a draft: its end.
const maxDraft = 4 << 10

// Input follows what is typed at an agent, to know whether a line is left unfinished.
type Input struct {
	draft    []byte
	recalled bool
	pasting  bool
	lexer    lexer
}

// Draft returns the end of what was typed since the last Enter, Ctrl-C or
// Ctrl-U. recalled means that a key may have brought back an earlier line.
func (in *Input) Draft() (text string, recalled bool) { return string(in.draft), in.recalled }

// Leave notes text that was left in the box by other means.
func (in *Input) Leave(text string) { in.draft = []byte(text[max(0, len(text)-maxDraft):]) }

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
			keys = keys || !bytes.ContainsRune([]byte(`]P_^X\`), rune(intro))
		case string(body) == "200~" || string(body) == "201~":
			keys, in.pasting = true, body[2] == '0'
		case string(body) == "A":
			keys, in.recalled = true, true
		case bytes.ContainsAny(body[len(body)-1:], "ABCDFHPQSZ~u") && body[0] != '?':
			keys = true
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
	const ctrlC, ctrlP, ctrlR, ctrlU, ctrlY, backspace, del = 0x03, 0x10, 0x12, 0x15, 0x19, 0x08, 0x7f
	switch {
	case in.pasting || c >= ' ' && c != del || c == '\t':
		in.draft = append(in.draft, c)
	case c == '\r' || c == '\n' || c == ctrlC || c == ctrlU:
		in.draft, in.recalled = nil, false
	case c == backspace || c == del:
		_, size := utf8.DecodeLastRune(in.draft)
		in.draft = in.draft[:len(in.draft)-size]
	case c == ctrlP || c == ctrlR || c == ctrlY:
		in.recalled = true
	}
}
