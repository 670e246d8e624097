package keyboard

import (
	"bytes"

	"github.com/belay/belay/internal/base/lazy"
)

// shield stands for the ESC of a key. It is a private-use character, which tmux passes on as it would any text.
const shield = "\U0010EE1B"

const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	// modified matches a key of either protocol, or a cursor or function key with modifiers, from after its ESC.
	modified = `\[\d[\d:]{0,24}(?:u|;[\d;:]{1,64}[u~ABCDEFHPQS])`
)

var (
	modifiedKey = lazy.Regexp(`\x1b` + modified)
	// token also matches the marks around a paste, and a terminal's answer to a query about the modes.
	token = lazy.Regexp(`(?:\x1b|` + shield + `)` + modified + `|\x1b\[(?:20[01]~|\?\d{1,3}u|>4;\dm)`)
	// unfinished matches the start of a token, but not Escape or Alt+[, which must not be delayed.
	unfinished = lazy.Regexp(`(?:\x1b\[\d|` + shield + `\[?)[\d;:]{0,90}$`)
)

// Shield disguises each modified key as text. tmux would otherwise drop or rewrite it, in ways that depend on its
// version and on options of the whole server. A Translator takes the disguise off.
func Shield(keys []byte) []byte {
	return modifiedKey().ReplaceAllFunc(keys, func(seq []byte) []byte { return append([]byte(shield), seq[1:]...) })
}

// A Translator rewrites a terminal's input for a program. It leaves a paste as it is.
type Translator struct {
	held    []byte
	pasting bool
}

// Translate returns input with each modified key in the form that the modes call for. It drops answers about the
// modes, since State gives those. It keeps back the start of a key until the next call.
func (t *Translator) Translate(input []byte, m Modes) []byte {
	input = append(t.held, input...)
	whole := wholeLength(input)
	if t.inPaste(input) { // the mark that ends a paste may be cut anywhere
		whole = min(whole, len(bytes.TrimSuffix(input, []byte("\x1b["))), len(bytes.TrimSuffix(input, []byte("\x1b"))))
	}
	t.held = bytes.Clone(input[whole:])
	return token().ReplaceAllFunc(input[:whole], func(found []byte) []byte {
		seq := string(found)
		rest, shielded := bytes.CutPrefix(found, []byte(shield))
		if shielded {
			seq = "\x1b" + string(rest)
		}
		switch {
		case seq == pasteStart || seq == pasteEnd:
			t.pasting = seq == pasteStart
		case t.pasting:
		case seq[2] == '?' || seq[2] == '>':
			return nil
		default:
			if k, ok := parseKey(seq); ok {
				seq = k.encode(m, seq)
			}
		}
		return []byte(seq)
	})
}

// inPaste reports whether a paste is still under way after this input.
func (t *Translator) inPaste(input []byte) bool {
	start, end := bytes.LastIndex(input, []byte(pasteStart)), bytes.LastIndex(input, []byte(pasteEnd))
	return start > end || t.pasting && end < 0
}

// wholeLength returns how much of the input does not belong to an unfinished key.
func wholeLength(input []byte) int {
	for n := 1; n < len(shield); n++ {
		if bytes.HasSuffix(input, []byte(shield[:n])) {
			return len(input) - n
		}
	}
	const longest = 100
	from := max(0, len(input)-longest)
	if at := unfinished().FindIndex(input[from:]); at != nil {
		return from + at[0]
	}
	return len(input)
}

// Plain returns input as a reader that knows only legacy keys can follow it. Keys such as Escape and Ctrl-C get
// their usual bytes, and releases are left out. A key that has no such bytes stays as it is.
func Plain(input []byte) []byte {
	return modifiedKey().ReplaceAllFunc(input, func(seq []byte) []byte {
		k, ok := parseKey(string(seq))
		if text, exact := k.legacy(); k.released || ok && exact {
			return []byte(text)
		}
		return seq
	})
}
